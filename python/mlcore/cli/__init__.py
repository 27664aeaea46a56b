"""The command line: `fit`, `predict`, `evaluate` and `show`."""

import warnings
from typing import Any

import click
import pyarrow as pa

from mlcore import __version__
from mlcore._export.wording import printable
from mlcore.cli._evaluate import evaluate
from mlcore.cli._fit import fit
from mlcore.cli._predict import predict
from mlcore.cli._show import show


def _show_warning(message: object, *_: object, **__: object) -> None:
    click.echo(printable(f"Warning: {message}"), err=True)


class _Group(click.Group):
    """A user's mistake or a warning gives one line, not a traceback or a page of usage."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings(action="always", category=UserWarning):
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except click.UsageError as error:
            raise click.UsageError(" ".join(error.format_message().split())) from error
        except BrokenPipeError:
            raise
        except (ValueError, TypeError, OSError, MemoryError, pa.ArrowException) as error:
            message = str(error).strip().replace("in categorical_features", "in --categorical")
            raise click.ClickException(printable(message or "out of memory")) from error


@click.group(
    cls=_Group,
    commands=[fit, predict, evaluate, show],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def command() -> None:
    """Exact decision trees for CSV, TSV and Parquet files.

    DATA is one or more files, globs or folders.
    """
