"""`mlcore evaluate`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from mlcore._errors import warn
from mlcore._import import is_model_file, open_model
from mlcore._input.labels import positions
from mlcore._model.model import Model
from mlcore._model.threshold import Threshold
from mlcore.cli._class_metrics import ClassMetrics
from mlcore.cli._earlier import join_labels
from mlcore.cli._judging import NO_LABELS, Columns, Evidence, has_only_indices, score_now
from mlcore.cli._layout import Layout
from mlcore.cli._metrics import Metrics, ScoredRows
from mlcore.cli._offsets import check_offset_columns, offset_option
from mlcore.cli._options import jobs_option, reads_data, target_option, task_option
from mlcore.cli._parsing import Spelling
from mlcore.cli._regression_metrics import RegressionMetrics
from mlcore.cli._segments import Segments
from mlcore.cli._sources import Data
from mlcore.cli._thresholds import (
    doubt_of_positive,
    pos_label_option,
    positive_index,
    threshold_option,
)

LEFT_OUT = (
    "Not judged: {no_label:,} predictions whose label is empty, {no_match:,} whose id is not among "
    "the labels, and {no_prediction:,} labels whose id has no prediction"
)


@click.command()
@target_option
@click.option(
    "--id",
    "ids",
    multiple=True,
    metavar="COL",
    help="Judge earlier predictions, which this column matches with DATA's rows. Repeatable.",
)
@click.option("--by", metavar="COL", help="Also judge each value of this column on its own.")
@click.option("--weight", metavar="COL", help="The column of row weights.")
@offset_option
@threshold_option
@pos_label_option
@task_option
@click.option(
    "--auc/--no-auc",
    default=True,
    help="ROC AUC and average precision, which hold every row's probabilities in memory.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@jobs_option
@click.argument("source", metavar="MODEL")
@reads_data
def evaluate(
    source: str,
    data: Data,
    spelling: Spelling,
    target: str,
    ids: tuple[str, ...],
    by: str | None,
    weight: str | None,
    offset_columns: tuple[str, ...],
    threshold: float | None,
    pos_label: str | None,
    task: str | None,
    auc: bool,
    as_json: bool,
    n_jobs: int | None,
) -> None:
    """Compare the model's predictions for DATA with a column of it.

    With --id, MODEL is instead what `predict` wrote: a file, a glob or a folder.
    """
    columns, stored, are_indices = Columns(target, weight, by), None, False
    if ids:
        if is_model_file(Path(source)):
            raise click.UsageError(f"{source} is a model. To judge it, leave out --id")
        if offset_columns:
            raise click.UsageError("Earlier predictions cannot take --offset: pass it to predict")
        scores = Data([source], Layout(), data.skipped)
        evidence = join_labels(scores, data, spelling, columns, ids, task)
    else:
        model = _open(Path(source), task)
        stored, are_indices = model.probability_threshold, has_only_indices(model)
        check_offset_columns(model, offset_columns)
        evidence = score_now(model, data, spelling, columns, offset_columns, n_jobs)

    classes = evidence.classes
    if classes is None and (threshold is not None or pos_label is not None):
        raise click.UsageError("--threshold and --pos-label need classes, but this is a regression")
    positive = 1 if classes is None else positive_index(classes, pos_label, stored)

    def make_metrics() -> Metrics:
        return RegressionMetrics() if classes is None else ClassMetrics(classes, positive, auc)

    metrics, segments = make_metrics(), None if by is None else Segments(by, make_metrics())
    for rows in _decided(evidence, threshold, positive):
        metrics.add(rows)
        if segments:
            segments.add(rows)
    _check_rows(metrics, columns)
    if isinstance(metrics, ClassMetrics):
        _check_labels(metrics, are_indices)
        if pos_label is None and stored is None:
            _warn_if_unclear(metrics)

    if as_json:
        result: dict[str, Any] = metrics.list_records()[0] | {"left_out": evidence.left_out}
        result |= {"segments": segments.list_records()} if segments else {}
        click.echo(json.dumps(result, default=str, check_circular=False))
    else:
        parts = [metrics.format_summary(), *([segments.format_table()] if segments else [])]
        parts += [LEFT_OUT.format(**evidence.left_out)] if ids else []
        click.echo("\n\n".join(parts))


def _open(path: Path, task: str | None) -> Model:
    if task is not None:
        raise click.UsageError("--task is for earlier predictions, which need --id")
    if path.is_dir() or {".csv", ".tsv", ".parquet"} & set(path.suffixes):
        raise click.UsageError(f"{path} is not a model. To judge earlier predictions, add --id COL")
    if not path.exists():
        raise click.UsageError(f"The model file {path} does not exist")
    model: Model = open_model(path)
    if model.n_outputs > 1:
        raise click.UsageError(f"evaluate takes one target, but this model has {model.n_outputs}")
    return model


def _decided(evidence: Evidence, probability: float | None, positive: int) -> Iterator[ScoredRows]:
    if probability is None or evidence.classes is None:
        yield from evidence.batches
        return
    threshold = Threshold.checked(probability, None, [evidence.classes])._replace(
        class_index=positive
    )
    for rows in evidence.batches:
        if rows.probabilities is None:
            raise click.UsageError(
                "--threshold needs probabilities: write them with predict --proba"
            )
        yield rows._replace(predicted=threshold.class_indices(rows.probabilities))


def _warn_if_unclear(metrics: ClassMetrics) -> None:
    outcomes = metrics.outcomes
    is_binary = len(outcomes.labels) == len(metrics.classes) == 2
    if is_binary and (doubt := doubt_of_positive(outcomes.labels, outcomes.actual)):
        warn(doubt)


def _check_rows(metrics: Metrics, columns: Columns) -> None:
    if not metrics.row_counts:
        raise ValueError(f"The data has no rows with a value of {columns.target!r}")
    if not metrics.has_weight.any():
        raise ValueError(f"The weight {columns.weight!r} is zero in every row that has a label")


def _check_labels(metrics: ClassMetrics, are_indices: bool) -> None:
    outcomes, classes = metrics.outcomes, metrics.classes
    true_labels = outcomes.labels[outcomes.actual > 0]
    is_known = positions(true_labels, classes, ("the target", "the model")) >= 0
    if are_indices and not is_known.all():
        raise ValueError(f"The data has the label {true_labels[~is_known].item(0)!r}{NO_LABELS}")
    if not is_known.any():
        raise ValueError(
            f"No label is one of the model's: the data has {true_labels[:3].tolist()}, and the "
            f"model has {classes[:3].tolist()}"
        )
    if metrics.first_unknown_label:
        label, location = metrics.first_unknown_label
        warn(
            f"{location}: the label {label!r} is not one of the model's classes. Rows with such "
            "labels count as wrong predictions"
        )
