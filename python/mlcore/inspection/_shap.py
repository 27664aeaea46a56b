"""Asking the core for SHAP values, and saying what they are values of."""

from typing import Any

import numpy as np

from mlcore._errors import checked_n_jobs
from mlcore._import import as_model
from mlcore._input.arrays import Floats
from mlcore._input.schema import CoreInput
from mlcore._model.model import Model
from mlcore._progress import progress_report
from mlcore.inspection._rows import ExplainedRows
from mlcore.inspection._values import ShapValues

# What a raw score is, by the link that follows it.
UNITS = {"identity": "prediction", "sigmoid": "log odds", "exp": "log of prediction"}


def shap_values(
    model: object,
    X: object,
    background: object = None,
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> ShapValues:
    """Each feature's exact share of each row's `predict_raw`, for any model that mlcore can score.

    A feature's value is what knowing it adds to the expected score, averaged over every order of
    the features. An unknown feature follows the training data down each tree, or else takes its
    value from each of the `background` rows.
    """
    fitted = as_model(model)
    if n_jobs is None and hasattr(type(model), "_fitted"):
        n_jobs = vars(model)["n_jobs"]
    n_jobs = checked_n_jobs(n_jobs)
    trees, x = fitted._ensemble, fitted._read(X, n_jobs)
    if background is None:
        others, base = None, np.array(trees.expected_scores(n_jobs))
    else:
        others, base = _read_background(fitted, background, n_jobs)
    with progress_report(verbose, "Explaining") as report:
        values = trees.shap_values(x, others, n_jobs, report)
    if fitted.classes and not fitted.boosting:
        values, base = _without_padding(values, fitted), _without_padding(base, fitted)
    outputs = _outputs(fitted, len(base))
    is_multiclass = fitted.n_outputs == 1 and fitted.max_n_classes > 2
    bases = np.tile(base, (len(values), 1))
    return ShapValues(
        values if outputs[1:] else values[..., 0],
        bases if outputs[1:] else bases[:, 0],
        outputs,
        _units(fitted),
        ExplainedRows(X, fitted.schema),
        trees.predict_raw(x, n_jobs).argmax(axis=1) if is_multiclass else None,
        *_choices(fitted, outputs),
    )


def _read_background(
    model: Model, background: object, n_jobs: int | None
) -> tuple[CoreInput, Floats]:
    """The rows, and the mean of each of their raw scores."""
    try:
        rows = model._read(background, n_jobs)
        scores = model._ensemble.predict_raw(rows, n_jobs)
    except ValueError as error:
        raise ValueError(f"In background: {error}") from error
    if not len(scores):
        raise ValueError("background has no rows")
    return rows, scores.mean(axis=0).reshape(-1)


def _without_padding(scores: Floats, model: Model) -> Floats:
    """The core gives each output as many classes as the widest has."""
    is_class = (np.arange(model.max_n_classes) < model.n_classes[:, np.newaxis]).ravel()
    return scores if is_class.all() else scores[..., is_class]


def _outputs(model: Model, scores: int) -> tuple[Any, ...]:
    if not model.classes:
        return tuple(range(scores))
    # Two classes can share one score, which is that of the second.
    first = -1 if scores == model.n_outputs else 0
    labels = [output[first:].tolist() for output in model.classes]
    if model.n_outputs == 1:
        return tuple(labels[0])
    return tuple((index, label) for index, output in enumerate(labels) for label in output)


def _choices(model: Model, outputs: tuple[Any, ...]) -> tuple[tuple[Any, ...], int | None]:
    """What `output` may be, and the index of the one that is explained by default."""
    if [len(labels) for labels in model.classes] == [2]:
        threshold = model.probability_threshold
        return tuple(model.classes[0].tolist()), threshold.class_index if threshold else 1
    return outputs, None if outputs[1:] else 0


def _units(model: Model) -> str:
    if (boosting := model.boosting) is None:
        return "probability" if model.classes else "prediction"
    return UNITS.get(boosting.link, "raw score") if boosting.scale == 1 else "raw score"
