"""Batches of DATA as input to a model, read with the kinds and formats that it was fitted on."""

from collections.abc import Iterator, Sequence

import pyarrow.compute as pc

from mlcore._errors import warn
from mlcore._input.arrays import Array, Floats
from mlcore._input.coded_schema import CodedSchema
from mlcore._input.feature import Feature
from mlcore._input.tables import Table
from mlcore._model.model import Model
from mlcore.cli._batches import Batch
from mlcore.cli._categories import NearMisses
from mlcore.cli._parsing import Parser, Spelling
from mlcore.cli._sources import Data
from mlcore.cli._texts import first_row, is_text


class ModelInputs:
    """Gives each batch with its X. A batch also has the columns named in `others`."""

    def __init__(self, model: Model, data: Data, spelling: Spelling, others: Sequence[str]) -> None:
        self._schema, self._data, self._others = model.schema, data, others
        # What one file shows must not change how the others are read.
        binds_default = len(data.paths.files) > 1
        self.parser = Parser(spelling, self._schema.text_formats, others, binds_default)
        self._names = self._find_names()
        self._features = {
            self._names[index]: self._schema[index] for index in model.tested_features
        }
        self._near_misses: dict[str, NearMisses] = {}
        if isinstance(model.schema, CodedSchema):
            model.schema.require_categories(
                "The command line", model.tested_features, has_rows=True
            )
            if coded := list(filter(model.schema.lacks_categories, model.tested_features)):
                names = ", ".join(repr(self._names[index]) for index in coded)
                warn(f"The model has no categories for {names}, so the data must hold their codes")

    def _find_names(self) -> Sequence[str]:
        """The heading of each feature. Without names on either side, columns are read in order."""
        data, names, width = self._data, self._schema.names, self._schema.n_features
        is_headerless = data.layout.header is False and data.first.separator is not None
        if names.given and not is_headerless:
            return names.given
        headings, fitted_width = data.headings(), self._schema.text_formats.headerless_width
        has_all = set(names.texts or [None]) <= set(headings)
        if names.texts and has_all and fitted_width in (None, len(data.first.headings)):
            return names.texts
        for in_order in (headings, [name for name in headings if name not in self._others]):
            if len(in_order) == width:
                return in_order
        raise ValueError(
            f"{'With --no-header' if is_headerless else 'As the model has no column names'}, "
            f"{data.first_path} must have just the model's {width} features, in order, but it has "
            f"{len(headings)} columns"
        )

    def __iter__(self) -> Iterator[tuple[Batch, Table]]:
        kinds = {name: feature.kind for name, feature in self._features.items()}
        for batch in self._data.batches([*kinds, *self._others], required=self._names):
            for name, feature in self._features.items():
                if batch.separator and feature.kind == "text" and is_text(batch.table[name]):
                    self._check_categories(name, feature, batch)
            columns = self.parser.parse(batch, kinds)
            stored = [columns.get(name) for name in self._names]
            headings = self._schema.names.texts
            yield batch, Table(headings, len(batch.table), len(stored), stored.__getitem__)

    def _check_categories(self, name: str, feature: Feature, batch: Batch) -> None:
        texts, spellings = batch.table[name], feature.text_spellings
        has_empty_category = "" in spellings.exact and "" in (feature.categories or ())
        if has_empty_category and "" not in self.parser.na and texts.null_count:
            raise ValueError(
                f"{batch.where(first_row(texts.is_null()) or 0)}: column {name!r} has an empty "
                "field, and the model tells empty text from a missing value. Pass --na '' if such "
                "fields are missing, or else use Parquet"
            )
        if name not in self._near_misses:
            self._near_misses[name] = NearMisses(name, list(spellings.exact))
        distinct = pc.unique(texts).drop_null().to_pylist()
        self._near_misses[name].check(text for text in distinct if spellings.find(text) is None)


def predict_rows(
    model: Model, table: Table, offsets: Floats | None, has_probabilities: bool, n_jobs: int | None
) -> tuple[Array, list[Floats]]:
    """Numbers or class indices, and any probabilities by output, from one pass over the trees."""
    if not has_probabilities:
        method = model.predict_class_indices if model.classes else model.predict
        return method(table, n_jobs, offset=offsets), []
    indices, probabilities = model.predict_indices_and_proba(table, n_jobs, offset=offsets)
    return indices, probabilities if isinstance(probabilities, list) else [probabilities]
