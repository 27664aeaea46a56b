"""`mlcore fit`."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlcore._evaluation.sample import MIN_IDENTIFIER_COUNT
from mlcore._export.wording import printable
from mlcore._input.columns import Kind
from mlcore._input.targets import CLASS_CRITERIA, CLASS_LOSSES, NUMBER_CRITERIA, NUMBER_LOSSES
from mlcore._model.model import Model
from mlcore._persistence import save
from mlcore.cli._categories import in_one_spelling, warn_of_doubtful_classes
from mlcore.cli._holdout import (
    LabelledRows,
    Split,
    SplitOptions,
    read_keys,
    sort_by_time,
    split_rows,
)
from mlcore.cli._labels import task_of
from mlcore.cli._options import check_output, jobs_option, reads_data, target_option, task_option
from mlcore.cli._parsing import Spelling
from mlcore.cli._sources import Data, find, naming
from mlcore.cli._texts import is_text, is_text_or_dictionary
from mlcore.cli._thresholds import METRICS, decision_for, number_or_metric, pos_label_option
from mlcore.cli._training import read_table
from mlcore.cli._trial import fit_with_trial

TASKS = dict.fromkeys(CLASS_CRITERIA, "classification") | dict.fromkeys(
    NUMBER_CRITERIA + NUMBER_LOSSES, "regression"
)
# What a trailing separator leaves, and row numbers that pandas or Dask has saved.
NOT_DATA = re.compile(r"|Unnamed: 0|__index_level_\d+__|__null_dask_index__")
SIZE_LIMITS = {
    *("max_depth", "max_leaf_nodes", "min_impurity_decrease"),
    *("min_samples_split", "min_samples_leaf", "min_weight_fraction_leaf"),
}
# For each --model: its module, and how the names of its estimators start.
MODELS = {
    "tree": ("mlcore.tree", "DecisionTree"),
    "forest": ("mlcore.ensemble", "RandomForest"),
    "extra-trees": ("mlcore.ensemble", "ExtraTrees"),
    "boosting": ("mlcore.ensemble", "BoostedTrees"),
}
PARAMETERS = {
    "n_estimators": "The number of trees in a forest.  [default: 100]",
    "max_samples": "Rows that each tree of a forest draws, or a fraction of the total weight.",
    "loss": f"For boosting: one of {', '.join(CLASS_LOSSES + NUMBER_LOSSES)}.",
    "quantile": "The quantile that --loss quantile predicts.",
    "learning_rate": "For boosting: the share of each tree that is added.  [default: auto]",
    "max_iter": "The most rounds of boosting.  [default: auto]",
    "l2_regularization": "For boosting: how hard small leaves are shrunk.  [default: auto]",
    "subsample": "For boosting: the share of rows that each tree draws.  [default: auto]",
    "n_folds": "How many boosted models are averaged.  [default: auto]",
    "early_stopping": "For boosting: false fits all --max-iter rounds.  [default: true]",
    "criterion": f"One of {', '.join(CLASS_CRITERIA + NUMBER_CRITERIA)}.",
    "splitter": "best or random.",
    "max_depth": "The most splits from the root to a leaf.",
    "min_samples_split": "The fewest rows, or fraction of rows, in a node that splits.",
    "min_samples_leaf": "The fewest rows, or fraction of rows, in a leaf.",
    "min_weight_fraction_leaf": "The least share of the weight in a leaf.",
    "max_features": "Columns drawn at each node: a number, a fraction, sqrt or log2.",
    "max_leaf_nodes": "The most leaves.",
    "min_impurity_decrease": "The least decrease that earns a split.",
    "class_weight": "balanced, balanced_subsample, or a JSON object of weights by label.",
    "ccp_alpha": "How hard to prune: 0 for a full tree. For --model tree, cv cross-validates it.",
    "ccp_folds": "The folds of that cross-validation.",
    "monotonic_cst": "A JSON object of 1 or -1 by column.",
    "min_samples_category": "The fewest rows that keep a category apart in a node, or auto.",
    "random_state": "Seeds all that is random.  [default: 0]",
}


def _literal(text: str) -> Any:
    try:
        return json.loads("0" * text.startswith(".") + text)
    except ValueError:
        return text


def _tree_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, summary in reversed(PARAMETERS.items()):
        command = click.option(
            f"--{name.replace('_', '-')}", type=_literal, metavar="VALUE", help=summary
        )(command)
    return command


@click.command()
@target_option
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The model file.",
)
@click.option(
    "--model",
    "kind",
    default="tree",
    show_default=True,
    type=click.Choice(list(MODELS)),
    help="Boosting is usually the most accurate, and a tree can be read.",
)
@task_option
@click.option("--drop", multiple=True, metavar="COL", help="Leave a column out. Repeatable.")
@click.option(
    "--categorical", multiple=True, metavar="COL", help="Read a column as categories. Repeatable."
)
@click.option(
    "--numeric", multiple=True, metavar="COL", help="Read a column as numbers. Repeatable."
)
@click.option("--weight", metavar="COL", help="The column of row weights.")
@click.option(
    "--holdout",
    default=0.2,
    show_default=True,
    type=click.FloatRange(0, 0.9),
    help="The share of rows on which a trial fit is judged.",
)
@click.option("--group", metavar="COL", help="Hold out whole groups. COL is not a feature.")
@click.option("--time", metavar="COL", help="Hold out the latest rows, by this date or number.")
@click.option(
    "--validation",
    multiple=True,
    metavar="DATA",
    help="Validate on these files instead. Repeatable.",
)
@click.option(
    "--threshold",
    type=number_or_metric,
    metavar="VALUE",
    help="The least probability at which the positive class is predicted: a number, or one of "
    f"{', '.join(METRICS)} to tune it for on the held-out rows.",
)
@pos_label_option
@_tree_options
@jobs_option
@reads_data
def fit(
    data: Data,
    spelling: Spelling,
    target: str,
    output: Path,
    kind: str,
    task: str | None,
    drop: Sequence[str],
    categorical: Sequence[str],
    numeric: Sequence[str],
    weight: str | None,
    holdout: float,
    group: str | None,
    time: str | None,
    validation: Sequence[str],
    threshold: float | str | None,
    pos_label: str | None,
    **given: Any,
) -> None:
    """Fit a model to all of DATA, which must fit in memory.

    Unless an option limits a tree's size, cross-validation chooses its leaf size and pruning.
    """
    sources = [data, Data(validation, data.layout, data.skipped)] if validation else [data]
    check_output(output, *(path for source in sources for path in source.paths.files))
    for path in sources[1].paths.files if validation else ():
        if any(map(path.samefile, data.paths.files)):
            raise click.UsageError(f"{path} is in both DATA and --validation")
    headings = data.headings()
    with naming(data.first_path):
        drop, categorical, numeric = (
            [headings[find(name, headings)] for name in names]
            for names in (drop, categorical, numeric)
        )
        target = headings[find(target, headings)]
        weight, group, time = (
            name and headings[find(name, headings)] for name in (weight, group, time)
        )
    weights, keys = [weight] if weight else [], [name for name in (group, time) if name]
    if target in keys:
        raise click.UsageError(f"--group and --time cannot name the target, {target!r}")
    left_out = {target, group, *weights, *drop, *filter(NOT_DATA.fullmatch, headings)}
    if not (names := [name for name in headings if name not in left_out]):
        raise ValueError(f"{data.first_path} has no column to learn from")

    task = task or TASKS.get(str(given["criterion"] or given["loss"]))
    kinds: dict[str, Kind] = dict.fromkeys([*numeric, *weights], "numbers")
    kinds |= dict.fromkeys([target] * (task == "regression"), "numbers")
    kinds |= dict.fromkeys(categorical, "text")
    required = list(dict.fromkeys([*names, target, *weights, *keys]))
    # Group keys are compared as text, so that long numbers stay distinct and any spelling is valid.
    kinds |= dict.fromkeys([group] if group and group not in (time, weight) else [], "text")
    table, formats, (row_count, *_), locator = read_table(
        sources, spelling, required, names, target, drop, kinds, task == "classification"
    )
    if pa.types.is_decimal(table[target].type):
        index = table.column_names.index(target)
        table = table.set_column(index, target, table[target].cast(pa.float64()))
    task = task or task_of(table[target][:row_count], row_count)
    if task == "classification":
        warn_of_doubtful_classes(table[target][:row_count], locator.locate_row)
    if group and group not in categorical and is_text(table[group]):
        spelled = in_one_spelling(group, table[group])
        table = table.set_column(table.column_names.index(group), group, spelled)
    table = sort_by_time(table, time, row_count) if time else table
    encoded = {name: pc.dictionary_encode(table[name]) for name in categorical}
    X = pa.table({name: encoded.get(name, table[name]) for name in names})
    y = table[target]

    model = _estimator(
        kind, task, y, {name: value for name, value in given.items() if value is not None}
    )
    if categorical:
        model.categorical_features = [name for name in names if is_text_or_dictionary(X[name])]
    row_weights = np.asarray(table[weights[0]], float) if weights else np.ones(len(table))
    if weights and np.isnan(row_weights).any():
        raise ValueError(f"The weight {weights[0]!r} is missing in some rows")
    chooses_size = kind == "tree" and _chooses_size(given)
    decision = decision_for(
        y if task == "classification" else None, row_weights, threshold, pos_label
    )
    split = split_rows(
        model,
        LabelledRows(X, y, row_weights),
        SplitOptions(holdout, row_count, read_keys(table, group, time, row_count), categorical),
    )
    model, trial = fit_with_trial(model, split, chooses_size, decision)
    fitted = Model.of(model)
    fitted.schema.text_formats = formats
    save(model, output)
    for line in [
        *_choices(fitted, target, task),
        *trial,
        *_advise_groups(fitted, split),
        *_importances(fitted),
    ]:
        click.echo(printable(line))
    click.echo(f"Saved {output}: {_size(fitted)}, from all {row_count:,} rows")


def _size(model: Model) -> str:
    if model.combination:
        return f"{model.n_trees:,} {'tree' if model.n_trees == 1 else 'trees'}"
    (tree,) = model.trees
    return (
        f"{tree.n_leaves:,} {'leaf' if tree.n_leaves == 1 else 'leaves'}, {tree.max_depth:,} deep"
    )


def _estimator(kind: str, task: str, y: Any, given: dict[str, Any]) -> Any:
    params: dict[str, Any] = {"random_state": 0, "verbose": sys.stderr.isatty(), **given}
    if task == "regression" and "class_weight" in params:
        raise click.UsageError("--class-weight needs a classification task")
    # JSON's keys are text, whatever the labels are.
    if isinstance(by_label := given.get("class_weight"), dict) and not is_text_or_dictionary(y):
        params["class_weight"] = {_literal(label): value for label, value in by_label.items()}
    module, stem = MODELS[kind]
    suffix = "Regressor" if task == "regression" else "Classifier"
    estimator = getattr(import_module(module), stem + suffix)()
    if unknown := params.keys() - estimator.get_params().keys():
        option = min(unknown).replace("_", "-")
        raise click.UsageError(f"--{option} does not apply to --model {kind}")
    if "max_samples" in params:
        params["bootstrap"] = True
    return estimator.set_params(**params)


def _chooses_size(given: dict[str, Any]) -> bool:
    return given["ccp_alpha"] in (None, "cv") and all(given[name] is None for name in SIZE_LIMITS)


def _advise_groups(model: Model, split: Split) -> list[str]:
    """Says so if the scores rest on a column of IDs that the held-out rows share with training."""
    column = int(model.feature_importances().argmax())
    is_identifier = len(model.schema[column].categories or ()) > MIN_IDENTIFIER_COUNT
    is_validated = split.is_automatic and split.validation_weights.any()
    if not (is_identifier and is_validated and model.n_features > 1):
        return []
    name = (model.feature_names or ())[column]
    return [f"These scores are for known values of {name}. For new ones, pass --group {name}"]


def _importances(model: Model) -> list[str]:
    shares = zip(model.feature_importances(), model.feature_names or (), strict=True)
    largest = sorted(shares, key=lambda pair: -pair[0])[:5]
    listed = ", ".join(f"{name} {share:.0%}" for share, name in largest if share)
    return [f"Most important: {listed or 'none, as the tree is one leaf'}"]


def _choices(model: Model, target: str, task: str) -> list[str]:
    by_kind: dict[str, list[str]] = {}
    for index, name in enumerate(model.feature_names or ()):
        feature = model.schema[index]
        kind = (
            feature.kind
            if feature.categories is None
            else "ordered categories"
            if feature.is_ordered
            else "categories"
        )
        by_kind.setdefault(
            "ignored, as no category is common enough" if feature.categories == () else kind, []
        ).append(name)
    classes = f" into {model.max_n_classes:,} classes" if model.classes else ""
    return [
        f"Task: {task} of {target}{classes} (--task overrides this)",
        *(
            f"{kind.capitalize()}: {', '.join(names[:30])}"
            + f" and {len(names) - 30} more" * (len(names) > 30)
            for kind, names in by_kind.items()
        ),
    ]
