"""--offset: columns that enter a boosted model's raw scores."""

from collections.abc import Sequence

import click
import numpy as np

from mlcore._input.arrays import Array, Floats
from mlcore._model.model import Model
from mlcore.cli._batches import Batch
from mlcore.cli._parsing import Parser

offset_option = click.option(
    "--offset",
    "offset_columns",
    multiple=True,
    metavar="COL",
    help="For a boosted model: the column of LightGBM's init_score or XGBoost's base_margin. "
    "Repeat it for each raw score, in the order of the classes.",
)


def check_offset_columns(model: Model, names: Sequence[str]) -> None:
    if not names:
        return
    if model.boosting is None:
        raise click.UsageError("--offset needs a boosted model, but this is a tree or a forest")
    if len(names) != (score_count := len(model.boosting.base_scores)):
        raise click.UsageError(
            f"--offset is given {len(names)} time(s), but the model has {score_count} raw "
            "score(s): give it once for each"
        )


def read_offsets(
    parser: Parser, batch: Batch, names: Sequence[str], is_required: Array | bool = True
) -> Floats | None:
    """A column for each raw score. A row that is not required may lack its offsets, and gets 0."""
    if not names:
        return None
    offsets = np.column_stack([parser.parse_floats(batch, name) for name in names])
    is_finite = np.isfinite(offsets)
    if (is_invalid := ~is_finite.all(axis=1) & is_required).any():
        row = int(is_invalid.argmax())
        column = int(is_finite[row].argmin())
        found = "missing" if np.isnan(offsets[row, column]) else offsets[row, column]
        raise ValueError(
            f"{batch.where(row)}: the offset {names[column]!r} is {found}, but must be a finite "
            "number"
        )
    return np.where(is_finite, offsets, 0.0)
