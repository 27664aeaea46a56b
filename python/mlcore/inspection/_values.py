"""SHAP values, and the summaries that people want of them."""

from typing import Any, NamedTuple

import numpy as np

from mlcore._errors import checked_count, invalid, is_int
from mlcore._input.arrays import Array, Floats
from mlcore.inspection import _charts
from mlcore.inspection._rows import ExplainedRows


class Reasons(NamedTuple):
    """A row for each explained row, with the largest contribution first, whatever its sign.

    `features` has their names, and None where fewer features than were asked for had any effect.
    `values` has their SHAP values.
    """

    features: Array
    values: Floats


class ShapValues:
    """A row's `values` and its `base_values` add up to its `predict_raw`, which is in `units`.

    `values` has a row for each row and a column for each of `feature_names`. If there are several
    `outputs`, it has a last axis for them. An output is a class label, the index of a predicted
    number, or for several columns of classes, a pair of an index and a label.

    Without an `output`, methods explain each row's likeliest class. Of two classes, they explain
    the one that has a threshold, or else the second.
    """

    __module__ = "mlcore.inspection"

    def __init__(
        self,
        values: Floats,
        base_values: Floats,
        outputs: tuple[Any, ...],
        units: str,
        rows: ExplainedRows,
        likeliest: Array | None,
        choices: tuple[Any, ...],
        default_output: int | None,
    ) -> None:
        self.values, self.base_values = values, base_values
        self.feature_names, self.outputs, self.units = rows.feature_names, outputs, units
        self._rows, self._likeliest = rows, likeliest
        self._choices, self._default_output = choices, default_output

    def __repr__(self) -> str:
        rows, features = self.values.shape[:2]
        return f"<ShapValues of {rows:,} rows and {features:,} features, in {self.units}>"

    def importances(self, output: object = None) -> dict[str, float]:
        """Each feature's mean absolute value, largest first.

        Without an `output`, it is summed over more than two classes, or over several outputs.
        """
        if not len(self.values):
            raise ValueError("Importances need at least one explained row")
        is_summed = output is None and self._default_output is None
        values = self._by_output if is_summed else self._by_output[..., [self._index(output)]]
        means = np.abs(values).mean(axis=0).sum(axis=1)
        order = np.argsort(-means, kind="stable").tolist()
        return {self.feature_names[feature]: means.item(feature) for feature in order}

    def top_reasons(self, k: int = 3, output: object = None) -> Reasons:
        """Each row's `k` largest contributions, or all of them if there are fewer features."""
        features, values = largest(self._of_each_row(output), checked_count("k", k, 1))
        return Reasons(np.array([*self.feature_names, None], object)[features], values)

    def plot_importances(
        self, output: object = None, *, max_features: int = 10, ax: Any = None
    ) -> Any:
        """Draws a bar chart of `importances` on `ax` or a new figure, and returns the axes."""
        names, means = zip(*self.importances(output).items(), strict=True)
        bars = _charts.with_rest_merged(names, means, max_features)
        return _charts.draw_bars(bars, f"Mean absolute SHAP value ({self.units})", ax)

    def plot_waterfall(
        self, row: int, output: object = None, *, max_features: int = 10, ax: Any = None
    ) -> Any:
        """Draws the steps from the base value to one row's score, and returns the axes."""
        if not is_int(row) or not -len(self.values) <= row < len(self.values):
            raise invalid("row", f"the position of one of the {len(self.values):,} rows", row)
        row %= len(self.values)
        index = int(self._indices(output)[row])
        values, (given,) = self._by_output[row, :, index], self._rows.values(slice(row, row + 1))
        order = np.argsort(-np.abs(values), kind="stable").tolist()
        names = [_charts.setting(self.feature_names[feature], given[feature]) for feature in order]
        bars = _charts.with_rest_merged(names, values[order].tolist(), max_features)
        base = self._with_choices(self.base_values).item(row, index)
        is_plain = self._choices == (0,)
        of_output = "" if is_plain else f" for {self._choices[index]}"
        return _charts.draw_waterfall(bars, base, self.units.capitalize() + of_output, ax)

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that library's plots."""
        import shap

        numbers, shown = self._rows.for_plots()
        return shap.Explanation(
            self.values,
            self.base_values,
            numbers,
            display_data=shown,
            feature_names=list(self.feature_names),
            output_names=list(map(str, self.outputs)) if self.outputs[1:] else None,
        )

    @property
    def _by_output(self) -> Floats:
        return self._with_choices(self.values)

    def _with_choices(self, scores: Floats) -> Floats:
        """With a last axis for what `output` may be. Two classes' log odds are opposites."""
        if self.outputs[1:]:
            return scores
        return (
            np.stack([0.0 - scores, scores], -1) if self._choices[1:] else scores[..., np.newaxis]
        )

    def _index(self, output: object) -> int:
        if output is None and self._default_output is not None:
            return self._default_output
        if output not in self._choices:
            raise invalid("output", "one of " + ", ".join(map(repr, self._choices[:10])), output)
        return self._choices.index(output)

    def _indices(self, output: object) -> Array:
        """The output to explain in each row."""
        if output is None and self._likeliest is not None:
            return self._likeliest
        return np.broadcast_to(self._index(output), len(self.values))

    def _of_each_row(self, output: object) -> Floats:
        return self._by_output[np.arange(len(self.values)), :, self._indices(output)]


def largest(values: Floats, k: int) -> tuple[Array, Floats]:
    """The columns of each row's `k` values of largest size, or -1 for zeros, and those values."""
    rows, sizes = np.arange(len(values)), np.abs(values)
    columns = np.empty((len(values), min(k, values.shape[1])), np.intp)
    for rank in columns.T:
        rank[:] = sizes.argmax(axis=1)
        sizes[rows, rank] = -1
    chosen = np.take_along_axis(values, columns, axis=1)
    return np.where(chosen == 0, -1, columns), chosen
