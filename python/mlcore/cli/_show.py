"""`mlcore show`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

import mlcore.tree
from mlcore._export.description import deliver, labels_of
from mlcore._export.dialects import DIALECTS
from mlcore._export.wording import printable
from mlcore._import import open_model
from mlcore._model.boosting import Boosting
from mlcore._model.model import Model
from mlcore._persistence import load
from mlcore.cli._labels import class_index
from mlcore.cli._offsets import check_offset_columns, offset_option
from mlcore.cli._options import check_output, model_argument
from mlcore.cli._thresholds import described


@click.command()
@click.option(
    "--format",
    "form",
    default="text",
    show_default=True,
    type=click.Choice(["text", "rules", "dot", "html", "sql"]),
)
@click.option(
    "--dialect",
    default="duckdb",
    show_default=True,
    type=click.Choice(list(DIALECTS)),
    help="For sql.",
)
@click.option(
    "--max-depth", type=click.IntRange(0), help="For text, dot and html: the deepest level shown."
)
@click.option("--tree", "index", type=click.IntRange(0), help="Which tree of an ensemble, from 0.")
@click.option("--output-index", type=int, help="For sql: which of several outputs to predict.")
@click.option(
    "--probability-of", metavar="CLASS", help="For sql: give this class's probability, not a label."
)
@offset_option
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="By default, standard output.",
)
@model_argument
def show(
    model_path: Path,
    form: str,
    dialect: str,
    max_depth: int | None,
    index: int | None,
    output_index: int | None,
    probability_of: str | None,
    offset_columns: tuple[str, ...],
    output: Path | None,
) -> None:
    """Print a model as text, rules, a Graphviz graph, a web page or SQL."""
    check_output(output, model_path)
    if max_depth is not None and form in ("rules", "sql"):
        raise click.UsageError(f"--max-depth does not apply to {form}")
    if probability_of is not None and form != "sql":
        raise click.UsageError("--probability-of needs --format sql")
    if offset_columns and (form != "sql" or index is not None):
        raise click.UsageError("--offset needs --format sql, and cannot be used with --tree")
    loaded = open_model(model_path, load)
    model = Model.of(loaded)
    check_offset_columns(model, offset_columns)
    if form == "sql" and not (index is not None and model.boosting):
        _check_output_index(model, output_index)
    if probability_of is not None and index is not None and model.boosting:
        raise click.UsageError("--probability-of needs the whole boosted model: leave out --tree")
    label = None if probability_of is None else _label(model, output_index or 0, probability_of)
    exports: dict[str, Callable[[object], object]] = {
        "text": partial(mlcore.tree.export_text, max_depth=max_depth),
        "rules": mlcore.tree.export_rules,
        "dot": partial(mlcore.tree.export_graphviz, max_depth=max_depth, filled=True, rounded=True),
        "html": partial(mlcore.tree.export_html, max_depth=max_depth),
        "sql": partial(
            mlcore.tree.export_sql,
            dialect=dialect,
            output=output_index,
            probability_of=label,
            offset=offset_columns or None,
        ),
    }

    def export(tree: object) -> str:
        return str(exports[form](tree)).removesuffix("\n") + "\n"

    if index is None and model.boosting and form in ("text", "rules"):
        text = _every_tree(model, model.boosting, export)
    else:
        text = export(loaded if index is None and form == "sql" else _chosen_tree(loaded, index))
    if output:
        deliver(text, output)
    else:
        click.echo(text.encode(), nl=False)


def _check_output_index(model: Model, index: int | None) -> None:
    if index not in range(model.n_outputs) and (index is not None or model.n_outputs > 1):
        raise click.UsageError(f"Set --output-index to a number from 0 to {model.n_outputs - 1}")


def _label(model: Model, output: int, text: str) -> object:
    if not model.classes:
        raise click.UsageError(
            "--probability-of needs a classifier, but this is a regression model"
        )
    index = class_index(model.classes[output], text, "--probability-of")
    return labels_of(model, None)[output][index]


def _every_tree(model: Model, boosting: Boosting, export: Callable[[object], str]) -> str:
    bases = ", ".join(f"{base:.6g}" for base in boosting.base_scores)
    scale = f" of {boosting.scale:.6g} x the score" * (boosting.scale != 1)
    parts = [
        f"{model.n_trees:,} boosted trees. Base score: {bases}. Link: {boosting.link}{scale}.\n"
    ]
    parts += [f"{printable(line)}.\n" for line in described(model)]
    for index, score in enumerate(boosting.tree_scores):
        target = f", added to score {score}" * (len(boosting.base_scores) > 1)
        parts.append(f"Tree {index}{target}\n{export(model.member(index))}")
    return "\n".join(parts)


def _chosen_tree(loaded: object, index: int | None) -> object:
    model = Model.of(loaded)
    if not model.combination and not index:
        return loaded
    if index is None or index >= model.n_trees:
        raise click.UsageError(f"Choose one of the model's trees: --tree 0 to {model.n_trees - 1}")
    return model.member(index)
