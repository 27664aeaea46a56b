"""Detecting a number that may have stood for missing values when XGBoost fitted a model."""

from collections.abc import Sequence

from mlcore._errors import warn
from mlcore._input.names import ColumnNames
from mlcore._input.schema import CoreInput

# These are conventional markers, and are hardly ever measurements.
MARKERS = (-999, -9_999, -99_999, -999_999)
CHECKED_ROW_COUNT = 1000
# A smaller batch counts as this many rows, which bounds the number of checks.
MIN_CHARGED_ROW_COUNT = 50


class MissingMarkerMonitor:
    """Checks the first rows that a model scores. XGBoost's files do not record its `missing`."""

    def __init__(self, names: ColumnNames) -> None:
        self._names, self._remaining_row_count = names, CHECKED_ROW_COUNT

    def check(self, x: CoreInput, tested: Sequence[int]) -> None:
        if self._remaining_row_count <= 0 or isinstance(x, tuple):
            return
        if isinstance(x, list):
            # A chunk starts with its values.
            samples = {
                i: chunks[0][0] for i, (chunks, _, _) in zip(tested, x, strict=False) if chunks
            }
        else:
            samples = {i: x[:, i] for i in tested if i < x.shape[1]}
        self._remaining_row_count -= max([MIN_CHARGED_ROW_COUNT, *map(len, samples.values())])
        for index, values in samples.items():
            sample = values[:CHECKED_ROW_COUNT]
            # With NaN beside it, a marker is probably just a number. The minimum is then NaN.
            if len(sample) and (marker := sample.min().item()) in MARKERS:
                self._remaining_row_count = 0
                name, marker = self._names.format_name(index), int(marker)
                warn(
                    f"Column {name} holds {marker}, which is scored as a number. XGBoost does not "
                    f"store its `missing` parameter, so if that was {marker}, predictions are "
                    f"wrong: use import_model(source, missing={marker}). If it was not, pass "
                    "missing=np.nan."
                )
                return
