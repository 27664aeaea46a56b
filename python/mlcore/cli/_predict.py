"""`mlcore predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa

from mlcore._import import open_model
from mlcore._input.arrays import READABLE, Array, Floats
from mlcore._model.model import Model
from mlcore.cli._column_types import common_type, converted
from mlcore.cli._offsets import check_offset_columns, offset_option, read_offsets
from mlcore.cli._options import check_output, jobs_option, model_argument, reads_data
from mlcore.cli._parsing import Spelling
from mlcore.cli._reasons import reasons
from mlcore.cli._scoring import ModelInputs, predict_rows
from mlcore.cli._sinks import write
from mlcore.cli._sources import Data
from mlcore.cli._thresholds import overridden, pos_label_option, positive_index, threshold_option
from mlcore.tree import Tree


@click.command()
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="A .parquet, .csv or .tsv file, or - for CSV on standard output.",
)
@click.option("--proba", is_flag=True, help="Add a column probability_CLASS for each class.")
@click.option(
    "--keep", multiple=True, metavar="COL", help="Copy a column to the output. Repeatable."
)
@click.option(
    "--explain", is_flag=True, help="Add the column rule: why each row got its prediction."
)
@click.option(
    "--reasons",
    "reason_count",
    type=click.IntRange(1),
    metavar="K",
    help="Add each row's K largest SHAP values, as the columns reason_N and contribution_N.",
)
@offset_option
@threshold_option
@pos_label_option
@click.option(
    "--raw-text",
    is_flag=True,
    help="Do not put an apostrophe before text that looks like a formula.",
)
@jobs_option
@model_argument
@reads_data
def predict(
    model_path: Path,
    data: Data,
    spelling: Spelling,
    output: Path,
    proba: bool,
    keep: tuple[str, ...],
    explain: bool,
    reason_count: int | None,
    offset_columns: tuple[str, ...],
    threshold: float | None,
    pos_label: str | None,
    raw_text: bool,
    n_jobs: int | None,
) -> None:
    """Score DATA, in order, into the column prediction."""
    check_output(output, model_path, *data.paths.files)
    if str(output) != "-" and data.paths.would_find(output):
        raise click.UsageError(f"The output {output} is inside DATA, so would be read next time")
    model = overridden(open_model(model_path), threshold, pos_label)
    check_offset_columns(model, offset_columns)
    if proba and not model.classes:
        raise click.UsageError("--proba needs a classifier, but this is a regression model")
    if reason_count and model.n_outputs > 1:
        raise click.UsageError(f"--reasons takes one target, but this model has {model.n_outputs}")
    if pos_label is not None and threshold is None and not reason_count:
        raise click.UsageError("--pos-label needs --threshold or --reasons")
    if pos_label is not None and not model.classes:
        raise click.UsageError("--pos-label needs a classifier, but this is a regression model")
    label = (
        pos_label and model.classes[0].tolist()[positive_index(model.classes[0], pos_label, None)]
    )
    if explain and model.combination:
        raise click.UsageError(
            "--explain needs one tree, but this model is an ensemble"
            + ": use --reasons K" * (model.n_outputs == 1)
        )
    explained = Tree.of(model) if explain else None
    inputs = ModelInputs(model, data, spelling, [*keep, *offset_columns])
    kept = {name: common_type(types) for name, types in data.types(keep).items()}

    def batches() -> Iterator[Any]:
        for batch, table in inputs:
            offsets = read_offsets(inputs.parser, batch, offset_columns)
            predicted, probabilities = predict_rows(model, table, offsets, proba, n_jobs)
            results = _make_prediction_columns(model, predicted)
            results |= _make_probability_columns(model, probabilities)
            results |= (
                {"rule": pa.array(np.asarray(explained.explain(table, n_jobs)), pa.large_string())}
                if explained
                else {}
            )
            results |= (
                reasons(model, table, reason_count, label, predicted, n_jobs)
                if reason_count
                else {}
            )
            if clash := results.keys() & keep:
                raise click.UsageError(f"--keep {min(clash)} clashes with a column of results")
            copies = {name: converted(name, batch.table[name], kept[name]) for name in keep}
            yield pa.table(copies | results)

    write(batches(), output, guards_formulas=not raw_text)


def _suffix(model: Model, output: int) -> str:
    return f"_{output}" if model.n_outputs > 1 else ""


def _make_prediction_columns(model: Model, predicted: Array) -> dict[str, Any]:
    columns = list(predicted.reshape(-1, model.n_outputs).T)
    for output, classes in enumerate(model.classes):
        keeps_dtype = classes.dtype.kind in "Mm" or (
            model.n_outputs == 1 and classes.dtype in READABLE
        )
        # Arrow picks the labels by index, with no Python object for each row.
        columns[output] = pa.array(classes if keeps_dtype else classes.tolist()).take(
            columns[output]
        )
    return {f"prediction{_suffix(model, output)}": column for output, column in enumerate(columns)}


def _make_probability_columns(model: Model, probabilities: list[Floats]) -> dict[str, Any]:
    return {
        f"probability{_suffix(model, output)}_{label}": column
        for output, columns in enumerate(probabilities)
        for label, column in zip(model.classes[output], columns.T, strict=True)
    }
