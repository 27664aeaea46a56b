"""Reading new training data in the terms of the trees that an ensemble already has."""

import numpy as np

from mlcore._input.arrays import Array
from mlcore._input.labels import positions
from mlcore._input.targets import Targets
from mlcore._input.training import Input
from mlcore._model.model import Model

REMEDY = "Set warm_start=False to start a new model"


def align_targets(targets: Targets, model: Model) -> Targets:
    """The new rows may lack some of the model's classes, but may not add any."""
    if targets.y.shape[1] != model.n_outputs:
        raise ValueError(
            f"y has {targets.y.shape[1]} outputs, but the model has {model.n_outputs}. {REMEDY}"
        )
    return with_classes(targets, list(model.classes), ("y", "the model"), f". {REMEDY}")


def with_classes(
    targets: Targets, classes: list[Array], names: tuple[str, str], remedy: str = ""
) -> Targets:
    """The targets as indices into other `classes`. `names` are those of the two sides."""
    columns = []
    for codes, labels, known in zip(targets.y.T, targets.classes, classes, strict=False):
        places = positions(labels, known, names)
        if places.min() < 0:
            unknown = labels.tolist()[places.argmin()]
            raise ValueError(
                f"{names[0]} has the class {unknown!r}, which {names[1]} lacks{remedy}"
            )
        columns.append(places[codes.astype(np.intp)])
    return targets._replace(y=np.column_stack(columns), classes=classes) if columns else targets


def align_features(X: object, features: Input, model: Model, n_jobs: int | None) -> Input:
    """Categories keep the model's numbering. Those that it lacks count as missing."""
    new, old = features.schema, model.schema
    if old.reads_alike(new):
        return features._replace(schema=old)
    unordered = {
        index
        for index, feature in old.features.items()
        if feature.categories is not None and not feature.is_ordered
    }
    if new.n_features != old.n_features:
        raise ValueError(
            f"X has {new.n_features} features, but the model has {old.n_features}. {REMEDY}"
        )
    if new.names != old.names or unordered != features.min_category_rows.keys():
        raise ValueError(
            f"X differs from the model's features in its names, their order, or which of them "
            f"are categories. {REMEDY}"
        )
    return features._replace(x=old.read(X, range(old.n_features), n_jobs), schema=old)
