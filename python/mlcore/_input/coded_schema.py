"""The schema of a LightGBM or XGBoost model, whose trees know a category only by its code."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np

from mlcore._errors import warn
from mlcore._input.arrays import READABLE
from mlcore._input.columns import Column, Series, Values, is_pandas_categorical, read_column
from mlcore._input.feature import Feature
from mlcore._input.fingerprint import Fingerprint
from mlcore._input.missing_markers import MissingMarkerMonitor
from mlcore._input.names import ColumnNames
from mlcore._input.schema import CoreInput, Schema
from mlcore._input.tables import Table

REMEDY = "import_model(source, X), where X is a pandas frame with the dtypes of the training data"
UNRECORDED_COLUMNS = "this LightGBM model does not record which columns were categorical"


class SourceTraits(NamedTuple):
    """What else the source library does to input, or leaves open. Format 5 stores none of it."""

    rounds_objects: bool = False
    """Whether an array of objects is converted to float32."""
    missing_code: int | None = None
    """A category's code that counts as missing in an array, but not in a table."""
    may_have_markers: bool = False
    """Whether a number that the model does not record may have stood for missing values."""
    is_assignment_doubtful: bool = False
    """Whether LightGBM's lists fit other columns nearly as well as those in `features`."""


class CodedSchema(Schema):
    """A table holds categories, and an array of numbers holds their codes."""

    def __init__(
        self,
        n_features: int,
        names: ColumnNames,
        features: Mapping[int, Feature],
        coded_by_frame: Mapping[int, Fingerprint] | None = None,
        unplaced: Sequence[Feature] = (),
        traits: SourceTraits | None = None,
    ):
        """A model's file may leave its categories open in two ways, which a frame's dtypes settle.

        The features in `coded_by_frame` have no list of categories, or one that may be corrupt, so
        a pandas categorical's own codes are used. `unplaced` has all of LightGBM's lists if they
        could belong to other columns, and `features` then has the most likely assignment, if any.
        """
        super().__init__(n_features, names, features)
        self.coded_by_frame, self.unplaced = dict(coded_by_frame or {}), tuple(unplaced)
        self.traits = traits or SourceTraits()
        self._markers = MissingMarkerMonitor(names) if self.traits.may_have_markers else None
        self._holds_numbers = True
        self.takes_any_array = names.given is None and self.traits.missing_code is None

    def state(self) -> dict[str, Any]:
        """What this adds to a plain schema, in JSON's types."""
        return {
            "coded_by_frame": [[index, *each] for index, each in self.coded_by_frame.items()],
            "unplaced": [list(feature.categories or ()) for feature in self.unplaced],
            "traits": self.traits._asdict(),
        }

    @classmethod
    def from_state(cls, plain: Schema, state: dict[str, Any]) -> Self:
        unplaced = [Feature.of_categories(list(each)) for each in state["unplaced"]]
        # Format 5 has no `may_be_omitted`.
        coded = {
            index: Fingerprint(tuple(offsets), str(content), any(may_be_omitted))
            for index, offsets, content, *may_be_omitted in state["coded_by_frame"]
        }
        traits = SourceTraits(**state.get("traits", {}))
        if not isinstance(traits.missing_code, int | None):
            raise ValueError("its missing_code is not an integer")
        return cls(plain.n_features, plain.names, plain.features, coded, unplaced, traits)

    def check_markers(self, x: CoreInput, tested: Sequence[int]) -> None:
        if self._markers:
            self._markers.check(x, tested)

    def lacks_categories(self, index: int) -> bool:
        """Whether the feature's codes can come only from a frame."""
        return index in self.coded_by_frame and index not in self.features

    def require_categories(self, user: str, tested: Sequence[int], has_rows: bool) -> None:
        """For a `user` that has no frame's dtypes. If it `has_rows`, those can resolve a doubt."""
        is_unverifiable = self.traits.is_assignment_doubtful and not has_rows
        if self.unplaced and (not self.features or is_unverifiable):
            fault = UNRECORDED_COLUMNS
        elif any(self.lacks_categories(i) and self.coded_by_frame[i].offsets for i in tested):
            fault = "XGBoost before 3.4 corrupted this model's categories outside ASCII"
        else:
            for index in tested:
                self._warn_of_numbers_as_codes(index)
            return
        raise ValueError(
            f"{user} cannot be used, as {fault}. Use the model from {REMEDY}. mlcore.save writes "
            "it to a file"
        )

    def complete_categories(self, table: Table) -> CodedSchema:
        """A schema that leaves nothing open, given a frame with the dtypes of the training data."""
        positions = self.find_positions(table)
        features = dict(self._assign_lists(table, positions))
        for index, fingerprint in self.coded_by_frame.items():
            column = table.stored(positions[index])
            if is_pandas_categorical(column) and fingerprint.matches(column.categories):
                features[index] = Feature.of_categories(column.categories.array)
            elif index not in features and (fingerprint.offsets or _holds_categories(column)):
                raise table.complaint(positions[index], _make_codes_error(fingerprint))
        traits = self.traits._replace(is_assignment_doubtful=False)
        return CodedSchema(self.n_features, self.names, features, traits=traits)

    def read(self, X: Any, tested: Sequence[int], n_jobs: int | None) -> CoreInput:
        is_array = isinstance(X, np.ndarray) and X.dtype.kind in "Of"
        if self.traits.rounds_objects and is_array and X.dtype not in READABLE:
            # Objects that are not numbers get their error from the base class.
            with suppress(TypeError, ValueError), np.errstate(over="ignore"):
                X = X.astype(np.float32)
        x, code = super().read(X, tested, n_jobs), self.traits.missing_code
        if code is None or isinstance(x, list):
            return x
        if isinstance(x, tuple):
            starts, indices, values, column_count = x
            is_missing = (values == code) & np.isin(indices, list(self.features))
            return starts, indices, np.where(is_missing, np.nan, values), column_count
        return np.where((x == code) & np.isin(range(x.shape[1]), list(self.features)), np.nan, x)

    def _read_columns(
        self, table: Table, positions: Sequence[int], tested: Sequence[int], n_jobs: int | None
    ) -> list[Series]:
        schema = self
        if (features := self._assign_lists(table, positions)) is not self.features:
            schema = CodedSchema(self.n_features, self.names, features)
        indices = {positions[index]: index for index in tested}

        def get_column(position: int) -> Any:
            column, column_name = table.stored(position), table.heading(position)
            return schema._convert_codes(indices[position], column, column_name)

        converted = table._replace(stored=get_column)
        return Schema._read_columns(schema, converted, positions, tested, n_jobs)

    def _convert_codes(self, index: int, column: Any, column_name: object) -> Any:
        """The column as `self[index]` can read it."""
        fingerprint, is_categorical = self.coded_by_frame.get(index), is_pandas_categorical(column)
        if fingerprint is None:
            if is_categorical and index not in self.features:
                raise ValueError("it is categorical, but held numbers when fitting")
            return column
        has_same_codes = is_categorical and fingerprint.matches(column.categories)
        if (categories := self[index].categories) is not None:
            return column.rename_categories(categories) if has_same_codes else column
        if has_same_codes:
            if not fingerprint.offsets:
                warn(
                    f"The model does not have the categories of column {column_name!r}, so the "
                    "frame's own codes are used. Predictions are wrong unless it has the training "
                    f"data's categories, in the same order. To match by value, use {REMEDY}."
                )
            return np.where(column.codes < 0, np.float32(np.nan), column.codes)
        if _holds_categories(column):
            raise _make_codes_error(fingerprint)
        self._warn_of_numbers_as_codes(index)
        return column

    def _warn_of_numbers_as_codes(self, index: int) -> None:
        is_in_doubt = self.lacks_categories(index) and self.coded_by_frame[index].may_be_omitted
        # A model without names was fitted on an array, which held codes.
        if is_in_doubt and self.names.given:
            name = self.names.format_name(index)
            warn(
                f"The model does not have the categories of column {name}, "
                "so numbers are read as their codes. Predictions are wrong if the training data "
                f"had a categorical of other values. To settle that, use {REMEDY}."
            )

    def _encode(self, index: int, column_name: object, column: Column) -> Series:
        fingerprint, feature = self.coded_by_frame.get(index), self[index]
        may_be_corrupt = fingerprint is not None and column.kind == "text"
        may_be_misassigned = (
            self.unplaced and column.kind == "numbers" and not column.is_categorical
        )
        if not feature.categories or not (may_be_corrupt or may_be_misassigned):
            return feature.encode(column, column_name)
        chunks, values = column.load().numbered()
        if fingerprint is None:
            self._verify_assignment(feature, values, column_name)
        elif fingerprint.detect_corruption(feature.categories, values):
            raise _make_codes_error(fingerprint)
        return feature.encode(column._replace(load=lambda: Values(chunks, values)), column_name)

    def _verify_assignment(self, feature: Feature, values: list[Any], column_name: object) -> None:
        """If the list is another column's, this one held integers below the list's length."""
        categories = feature.categories or ()
        known = feature.codes_by_value.keys() & values
        codes = {x for x in values if x is not None and 0 <= x < len(categories) and x % 1 == 0}
        if known - codes or all(code == category for code, category in enumerate(categories)):
            return
        if unexpected := codes - known:
            raise ValueError(
                f"it holds {min(unexpected)}, which is not in the list of categories that it "
                f"seemed to have, and {UNRECORDED_COLUMNS}. Use {REMEDY}"
            )
        if self.traits.is_assignment_doubtful:
            warn(
                f"Column {column_name!r} is taken to have been categorical, but "
                f"{UNRECORDED_COLUMNS}. If a neighbouring one was, predictions are wrong. To "
                f"settle that, use {REMEDY}."
            )

    def _assign_lists(self, table: Table, positions: Sequence[int]) -> dict[int, Feature]:
        """As in LightGBM, the first categorical column takes the first list, and so on."""
        assigned = (table.stored(positions[index]) for index in self.features)
        if not self.unplaced or (self.features and all(map(_holds_categories, assigned))):
            return self.features
        columns = enumerate(map(table.stored, positions))
        indices = [index for index, column in columns if _holds_categories(column)]
        if len(indices) == len(self.unplaced):
            return dict(zip(indices, self.unplaced, strict=True))
        if self.features:
            return self.features
        raise ValueError(
            f"The model was fitted on {len(self.unplaced)} categorical columns, and does not "
            f"record which. X has {len(indices)}: pass a frame with the dtypes of the training data"
        )


def _holds_categories(column: Any) -> bool:
    if column is None or (type(column) is np.ndarray and column.dtype in READABLE):
        return False
    if is_pandas_categorical(column):
        return True
    # A column that cannot be read is an error only if the model tests it.
    with suppress(TypeError, ValueError):
        return (read := read_column(column)).is_categorical or read.kind == "text"
    return False


def _make_codes_error(fingerprint: Fingerprint) -> ValueError:
    fault = "XGBoost before 3.4 corrupted" if fingerprint.offsets else "the model does not have"
    return ValueError(
        f"{fault} its list of categories. Pass a pandas categorical with the training data's "
        f"categories in the same order, or use {REMEDY}"
    )
