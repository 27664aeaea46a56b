"""The metrics of predicted classes and their probabilities."""

from functools import cached_property
from typing import Any

import numpy as np

from mlcore._export.wording import printable
from mlcore._input.arrays import Array, Floats
from mlcore._input.labels import Labels, concatenate, positions, unique
from mlcore.cli._metrics import (
    MAX_SEGMENT_COUNT,
    Metrics,
    ScoredRows,
    Scores,
    format_score_line,
    sum_by_segment,
)
from mlcore.cli._ranking import Ranking
from mlcore.metrics import _display
from mlcore.metrics._comparison import SingleLabel
from mlcore.metrics._counts import Cells, Outcomes, Pair
from mlcore.metrics._formulas import F1, PRECISION, RECALL
from mlcore.metrics._grouped import GroupedMatrices
from mlcore.metrics._inputs import check_total, read_single
from mlcore.metrics._report import make_report
from mlcore.metrics._running_sum import RunningSum

EPSILON = np.finfo(np.float64).eps
NAMES = "the target", "the predictions"


class ClassMetrics(Metrics):
    """Of two classes, `positive` is the index of the one that precision and recall are for."""

    def __init__(self, classes: Array, positive: int, has_areas: bool) -> None:
        super().__init__()
        self.classes, self._positive = classes, positive if len(classes) == 2 else None
        # The classes, and then the target's other labels as they appear.
        self._labels = classes
        self.first_unknown_label: tuple[Any, str] | None = None
        """The first true label that is not among `classes`, and its file and line."""
        # A cell's true label is the label's index times MAX_SEGMENT_COUNT, plus the segment's.
        self._counts = RunningSum.of(Cells.empty(np.zeros(0, np.int64)))
        self._is_weighted = False
        self._log_losses: Floats | None = None
        ranked = range(len(classes)) if self._positive is None else [positive]
        self._ranking = Ranking(ranked) if has_areas else None

    def _accumulate_rows(self, rows: ScoredRows, segments: Array | None) -> None:
        truth = self._encode_labels(rows.truth)
        if self.first_unknown_label is None and len(self._labels) > len(self.classes):
            row = int((truth >= len(self.classes)).argmax())
            self.first_unknown_label = self._labels.tolist()[truth[row]], rows.locate_row(row)
        keys = truth * np.int64(MAX_SEGMENT_COUNT) + (0 if segments is None else segments)
        cells = Pair.of(Labels(NAMES[0], keys), Labels(NAMES[1], rows.predicted)).cells(
            rows.weights
        )
        self._counts = self._counts.plus(cells, keeps_order=False)
        self._is_weighted = rows.weights is not None
        if self._counts.total:
            check_total(self._counts.total, None)
        if rows.probabilities is not None:
            self._add_log_losses(truth, rows.probabilities, rows.weights, segments)
            if self._ranking:
                self._ranking.add(truth, rows.probabilities, rows.weights, segments)

    def _encode_labels(self, column: Any) -> Array:
        distinct, codes = read_single(column, NAMES[0]).encode()
        indices = positions(distinct, self._labels, NAMES).astype(np.int32)
        is_new, label_count = indices < 0, len(self._labels)
        indices[is_new] = label_count + np.arange(is_new.sum())
        # This also widens the labels' type to one that holds those of the target.
        labels = concatenate(self._labels, distinct, NAMES)
        self._labels = labels[np.append(np.ones(label_count, bool), is_new)]
        return indices.take(codes)

    def _add_log_losses(
        self, truth: Array, probabilities: Floats, weights: Floats | None, segments: Array | None
    ) -> None:
        row_count, class_count = probabilities.shape
        likelihoods = probabilities.take(np.arange(row_count) * class_count + truth, mode="clip")
        # A label that the model lacks has probability 0.
        likelihoods[truth >= class_count] = 0
        losses = -np.log(likelihoods.clip(EPSILON, 1 - EPSILON))
        losses *= 1 if weights is None else weights
        sums = losses.sum(keepdims=True) if segments is None else sum_by_segment(losses, segments)
        self._log_losses = sums if self._log_losses is None else self._log_losses + sums

    @cached_property
    def _cells(self) -> tuple[Cells, Array]:
        """Once all rows are added: the cells over the sorted labels, and the segment of each."""
        keys, truths, predictions, amounts = self._counts.settled(keeps_order=False).merged
        truths, segments = np.divmod(keys[truths], MAX_SEGMENT_COUNT)
        labels, _, ranks = unique(self._labels)
        indices = ranks[np.array([truths, keys[predictions]])]
        present, (truths, predictions) = np.unique(indices, return_inverse=True)
        return Cells(labels[present], truths, predictions, amounts), segments

    @cached_property
    def _matrices(self) -> GroupedMatrices:
        return GroupedMatrices(*self._cells, len(self.row_counts), not self._is_weighted)

    @property
    def outcomes(self) -> Outcomes:
        """Of all rows."""
        return self._cells[0].outcomes()

    def _compute_scores(self) -> Scores:
        matrices = self._matrices
        scores = {"accuracy": matrices.compute_accuracy()}
        if self._positive is None:
            scores["macro_f1"] = matrices.compute_average(F1)
        else:
            (index,) = positions(self.classes[[self._positive]], self._cells[0].labels, NAMES)
            for name, ratio in {"precision": PRECISION, "recall": RECALL, "f1": F1}.items():
                scores[name] = matrices.compute_label_score(ratio, index)
        if self._log_losses is not None:
            scores |= self._ranking.compute_areas() if self._ranking else {}
            scores["log_loss"] = self._log_losses[: len(self.row_counts)] / matrices.total_weights
        return scores

    def _list_fields(self, scores: dict[str, list[Any]]) -> dict[str, list[Any]]:
        fields = {}
        if self._positive is not None:
            fields["pos_label"] = [self.classes.tolist()[self._positive]] * len(self.row_counts)
        return (
            fields
            | scores
            | {
                "labels": self._matrices.list_labels(),
                "matrix": self._matrices.list_matrices(),
                "report": self._matrices.list_reports(),
            }
        )

    def format_summary(self) -> str:
        (cells, _), is_whole = self._cells, not self._is_weighted
        names = [printable(str(label)) for label in cells.labels]
        report = make_report(
            SingleLabel(self.outcomes),
            is_whole,
            None,
            names,
            digits=3,
            output_dict=False,
            zero_division=0,
        )
        text = f"{report}\n{_display.as_text(cells, is_whole)}"
        if self._log_losses is None:
            return text
        scores = self.compute_scores()
        shown = ("roc_auc", "average_precision", "log_loss")
        text += "\n\n" + format_score_line({name: scores[name] for name in shown if name in scores})
        if self._positive is None:
            return text + " (the areas are means over the classes)" * bool(self._ranking)
        return f"{text} (the positive class is {printable(str(self.classes[self._positive]))})"
