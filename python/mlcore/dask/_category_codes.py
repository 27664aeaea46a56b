"""Scoring with an imported model that lacks its categories, and so uses a categorical's codes."""

from typing import Any

from mlcore._input.coded_schema import REMEDY, CodedSchema
from mlcore._model.model import Model
from mlcore.dask._column_types import table_of


def align_category_codes(model: Model, X: Any) -> Any:
    """The Dask frame X, with the same codes in every partition of the columns that need them."""
    from dask.dataframe.utils import has_known_categories

    schema = model.schema
    if not isinstance(schema, CodedSchema) or not schema.coded_by_frame:
        return X
    positions, categories = schema.find_positions(table_of(X._meta)), {}
    for index in filter(schema.lacks_categories, model.tested_features):
        column = X._meta.iloc[:, positions[index]]
        if column.dtype.name != "category":
            continue
        if not has_known_categories(column):
            raise ValueError(
                f"Column {column.name!r} of X has unknown categories, so each partition has its "
                "own codes, and the model knows a category only by its code. Call "
                ".cat.set_categories on the column with the training data's categories in the "
                f"same order, or use {REMEDY}"
            )
        categories[positions[index]] = column.cat.categories
    return X.map_partitions(_set_categories, categories, meta=X._meta) if categories else X


def _set_categories(partition: Any, categories: dict[int, Any]) -> Any:
    """Dask does not ensure that a partition has the categories that the frame declares."""
    partition = partition.copy(deep=False)
    for position, values in categories.items():
        column = partition.iloc[:, position].astype("category")
        partition.isetitem(position, column.cat.set_categories(values))
    return partition
