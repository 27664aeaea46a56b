"""`mlcore.save` and `mlcore.load`: a model together with the estimator that fitted it."""

from typing import Any

from mlcore._model import file
from mlcore._model.model import Model, require_ours
from mlcore._model.wrappers import unwrapped
from mlcore.tree._tree import Tree


def save(model: Any, path: file.PathLike) -> None:
    """Writes a fitted estimator or a `Model`. The file appears whole or not at all.

    Of a search object it keeps the best estimator, and of a threshold wrapper the threshold too.
    """
    model = unwrapped(model, require_ours)
    state = Model.of(model).__getstate__()
    file.write(path, state, None if isinstance(model, Model) else _describe(model))


def load(path: file.PathLike) -> Any:
    """The estimator that `save` wrote, or else the model. A tree fitted here is a `Tree`."""
    with file.reading(path) as (state, described):
        model = Model.from_state(state)
        model = model if model.combination or model._source else Tree.of(model)
        if described is None:
            return model
        kind = _estimators()[described["name"]]
        estimator = kind(
            **{name: _revived(value) for name, value in described["parameters"].items()}
        )
        if bool(model.classes) != hasattr(estimator, "predict_proba"):
            raise ValueError("its model is not of its estimator's kind")
        if threshold := model.probability_threshold:
            pos_label = model.classes[0][0] if threshold.class_index == 0 else None
            estimator = estimator.with_threshold(threshold.probability, pos_label=pos_label)
        return estimator._restore(model, described)


def _estimators() -> dict[str, Any]:
    """These import scikit-learn, which a bare model need not wait for."""
    from mlcore import ensemble
    from mlcore.tree._estimators import ESTIMATORS

    return ESTIMATORS | {name: getattr(ensemble, name) for name in ensemble.__all__}


def _describe(estimator: Any) -> dict[str, Any]:
    name = next(name for name, kind in _estimators().items() if isinstance(estimator, kind))
    return {
        "name": name,
        "parameters": {
            key: file.plain(getattr(estimator, key, value))
            for key, value in _estimators()[name]().get_params().items()
        },
        **estimator._saved_attributes(),
    }


def _revived(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _revived(item) for key, item in value["items"]}
    return list(map(_revived, value)) if isinstance(value, list) else value
