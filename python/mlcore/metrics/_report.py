"""The classification report, laid out as scikit-learn lays it out."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from mlcore._errors import invalid, warn
from mlcore._input.labels import positions
from mlcore.metrics._comparison import Averaging, Comparison, SingleLabel
from mlcore.metrics._counts import as_counts
from mlcore.metrics._formulas import F1, PRECISION, RECALL, Score, ZeroDivision
from mlcore.metrics._inputs import check_flag

HEADINGS = ("precision", "recall", "f1-score", "support")

Report = str | dict[str, Any]
Line = tuple[str, list[Any]]


def make_report(
    comparison: Comparison,
    is_whole: bool,
    labels: object,
    target_names: Iterable[str] | None,
    digits: int,
    output_dict: bool,
    zero_division: ZeroDivision,
) -> Report:
    check_flag("output_dict", output_dict)
    if not isinstance(digits, Integral) or digits < 0:
        raise invalid("digits", "an int that is not negative", digits)

    def scores(averaging: Averaging) -> list[Score]:
        return [ratio.score(averaging, zero_division) for ratio in (PRECISION, RECALL, F1)]

    outcomes = comparison.by_label(labels)
    names = list(map(str, outcomes.labels if target_names is None else target_names))
    if len(names) != len(outcomes.labels):
        mismatch = f"There are {len(outcomes.labels)} labels but {len(names)} target_names"
        if labels is None:
            raise ValueError(f"{mismatch}: pass `labels` to say which they name")
        warn(mismatch)
    support = as_counts(outcomes.actual, is_whole)
    columns = [
        np.asarray(column).tolist() for column in [*scores(Averaging(outcomes, None)), support]
    ]
    classes = [(name, figures) for name, *figures in zip(names, *columns, strict=False)]

    averages = {
        f"{average} avg": Averaging.over_labels(outcomes, average)
        for average in ("micro", "macro", "weighted")
    }
    if not isinstance(comparison, SingleLabel):
        averages["samples avg"] = Averaging.of(comparison, "samples", labels)
    summary: list[Line] = [
        (name, [*scores(averaging), support.sum().item()]) for name, averaging in averages.items()
    ]
    # Over every label, each micro average is the accuracy.
    if isinstance(comparison, SingleLabel) and (
        labels is None
        or (
            positions(comparison.outcomes.labels, outcomes.labels, ("the data", "labels")) >= 0
        ).all()
    ):
        summary[0] = ("accuracy", [None, None, *summary[0][1][2:]])
    return _as_dict(classes + summary) if output_dict else _as_text(classes, summary, digits)


def _as_dict(lines: list[Line]) -> dict[str, Any]:
    return {
        name: figures[2]
        if figures[0] is None
        else dict(zip(HEADINGS, map(float, figures), strict=True))
        for name, figures in lines
    }


def _as_text(classes: list[Line], summary: list[Line], digits: int) -> str:
    width = max(digits, *(len(name) for name, _ in classes + summary))

    def line(name: str, cells: Iterable[object]) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def block(lines: list[Line]) -> str:
        return "".join(
            line(
                name,
                [*("" if score is None else f"{score:.{digits}f}" for score in scores), support],
            )
            for name, (*scores, support) in lines
        )

    return "\n".join([line("", HEADINGS), block(classes), block(summary)])
