"""Scoring unseen values of a high-cardinality column, such as a customer's ID.

Trees that can look up an ID learn little from the other columns, and have nothing to go by when
the ID is new. So a second model is fitted without the ID, and scores the rows whose ID is unseen.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from mlcore._evaluation.sample import MIN_IDENTIFIER_COUNT, has_high_cardinality
from mlcore._evaluation.units import read_group_units
from mlcore._input.rows import Part, Rows
from mlcore._input.schema import CoreInput, Schema
from mlcore._model.model import Model
from mlcore.ensemble._boosting.validation import Validation

# The fraction of a model's gain above which a column crowds out the others: if it has many rows
# in each category, and if it has few.
MIN_IMPORTANCES = 0.6, 0.2
# Rows without an identifier are a kind of their own if their mean target differs by this many
# standard errors. The second model could not tell them from the others.
MAX_MISSING_Z_SCORE = 4


def find_dominant_identifier(model: Model, rows: Rows) -> int | None:
    """The most important unordered column of many categories, if it dominates."""
    sizes = {
        index: size
        for index, feature in model.schema.features.items()
        if (size := len(feature.categories or ())) > MIN_IDENTIFIER_COUNT
        and (feature.is_ordered_by_target or not feature.is_ordered)
    }
    if not sizes or model.n_features == 1:
        return None
    importances = model.feature_importances()
    column = max(sizes, key=importances.__getitem__)
    is_dominant = (
        importances[column] > MIN_IMPORTANCES[has_high_cardinality(sizes[column], rows.count)]
    )
    return column if is_dominant and not _is_missing_informative(rows, column) else None


def _is_missing_informative(rows: Rows, column: int) -> bool:
    part = rows.gather_sample()
    y, is_missing = part.chosen()[0].astype(np.float64), np.isnan(part.read_column(column))
    deviation = abs(float((y[is_missing] - y.mean()).sum()))
    variance = float(y.var() * is_missing.sum() * (1 - is_missing.mean()))
    return deviation > MAX_MISSING_Z_SCORE * math.sqrt(variance)


def group_by_column(validation: Validation, column: int, schema: Schema) -> Validation:
    """Holds out whole categories of `column`."""
    rows, category_count = validation.units.rows, len(schema[column].categories or ())
    grouped = rows.transform(
        partial(_set_groups, column, category_count), rows.firsts, reads_x=True
    )
    return validation._replace(units=read_group_units(grouped, validation.seed, is_by_time=False))


def hide_column(validation: Validation, column: int) -> Validation:
    """Makes `column` missing in all rows."""
    return validation.transform_rows(lambda rows: rows.recoded(partial(_set_missing, column)))


def _set_groups(column: int, category_count: int, part: Part, first: int) -> Part:
    """Rows without a category are divided among as many groups again."""
    codes = part.read_column(column)
    others = category_count + (first + np.arange(len(codes))) % category_count
    return part._replace(
        groups=part.scatter(np.where(np.isnan(codes), others, codes).astype(np.uint32))
    )


def _set_missing(column: int, part: Part, _: None) -> CoreInput:
    return part.replace_columns({column: np.full(len(part.ids), np.nan, np.float32)})


def merge_models(primary: Model, fallback: Model, column: int) -> Model:
    """Predicts as `fallback` where `column` is missing or unseen, and elsewhere as `primary`."""
    assert primary.boosting
    assert fallback.boosting
    offsets = np.subtract(fallback.boosting.base_scores, primary.boosting.base_scores).tolist()
    trees = primary._ensemble.with_fallback(fallback._ensemble, column, offsets)
    longer = max(
        primary.boosting, fallback.boosting, key=lambda boosting: len(boosting.tree_scores)
    )
    boosting = replace(longer, base_scores=primary.boosting.base_scores)
    return Model(trees, primary.classes, primary.schema, boosting)
