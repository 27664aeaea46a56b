"""The arguments that several commands share."""

import codecs
import functools
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mlcore._export.wording import printable
from mlcore.cli._layout import Layout
from mlcore.cli._parsing import Spelling
from mlcore.cli._skipped import Skipped
from mlcore.cli._sources import Data

model_argument = click.argument(
    "model_path", metavar="MODEL", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
target_option = click.option(
    "--target", required=True, metavar="COL", help="The column to predict."
)
task_option = click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="By default, from the values.",
)
jobs_option = click.option("--n-jobs", type=int, help="The most threads for the model.")


def _codec(name: str) -> str:
    try:
        return codecs.lookup(io.TextIOWrapper(io.BytesIO(), name).encoding).name
    except LookupError:
        raise click.BadParameter(f"{name!r} is not one of Python's text encodings") from None


def _separator(text: str) -> str:
    if not text or set(text) & set('"\r\n'):
        raise click.BadParameter(f"{text!r} cannot separate fields")
    return "\t" if text in ("\\t", "tab") else text


_DATA_OPTIONS = [
    click.argument("patterns", metavar="DATA...", nargs=-1, required=True),
    click.option(
        "--separator", type=_separator, metavar="TEXT", help="Field separator. Detected by default."
    ),
    click.option(
        "--skip-rows", type=click.IntRange(0), help="Lines above the header. Detected by default."
    ),
    click.option(
        "--header/--no-header", default=None, help="Without a header, columns are named 0, 1, 2..."
    ),
    click.option(
        "--header-rows",
        type=click.IntRange(1, 50),
        metavar="N",
        help="Rows in the header. The first names the columns, and the others are skipped.",
    ),
    click.option(
        "--quotes/--no-quotes", default=None, help='Without quotes, " is an ordinary character.'
    ),
    click.option(
        "--backslash-escapes", is_flag=True, help='Read \\" as a quote. Detected in the first 2 MB.'
    ),
    click.option(
        "--encoding",
        default="utf-8",
        type=_codec,
        metavar="CODEC",
        help="Any Python codec, such as cp1252.  [default: utf-8]",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--date-format", metavar="FORMAT", help="The format of dates, such as %d/%m/%Y."),
    click.option(
        "--earliest-year",
        type=click.IntRange(1, 9900),
        metavar="YEAR",
        help="Two-digit years fall in the 100 years from this one.",
    ),
    click.option(
        "--na", multiple=True, metavar="TEXT", help="Text that marks a missing value. Repeatable."
    ),
]


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Adds DATA and its options, as `data` and `spelling`. Reports what was skipped at the end."""

    @functools.wraps(command)
    def with_data(*, patterns: tuple[str, ...], **options: Any) -> None:
        layout = Layout(*map(options.pop, Layout._fields))
        if layout.header is False and layout.header_rows:
            raise click.UsageError("--header-rows cannot be used with --no-header")
        spelling = Spelling(*map(options.pop, Spelling._fields))
        command(data=(data := Data(patterns, layout, Skipped())), spelling=spelling, **options)
        for line in data.skipped.report():
            click.echo(printable(line), err=True)

    return functools.reduce(
        lambda wrapped, option: option(wrapped), reversed(_DATA_OPTIONS), with_data
    )


def check_output(output: Path | None, *inputs: Path) -> None:
    if output and output.exists() and any(map(output.samefile, inputs)):
        raise click.UsageError(f"The output {output} is also an input")
