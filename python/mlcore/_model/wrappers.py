"""Looking through scikit-learn's search objects and threshold wrappers, without importing it."""

from collections.abc import Callable
from typing import Any


def unwrapped(model: Any, accept: Callable[[Any], Any]) -> Any:
    """What `accept` makes of the innermost estimator, with the threshold of its wrappers."""
    kinds = {
        kind.__name__ for kind in type(model).__mro__ if kind.__module__.startswith("sklearn.")
    }
    if "FrozenEstimator" in kinds:
        return unwrapped(model.estimator, accept)
    if "BaseSearchCV" in kinds:
        return unwrapped(_fitted(model, "best_estimator_", " with refit=True"), accept)
    if "TunedThresholdClassifierCV" in kinds:
        inner, threshold = _fitted(model, "estimator_"), model.best_threshold_
        pos_label = model._curve_scorer._get_pos_label()
    elif "FixedThresholdClassifier" in kinds:
        # This wrapper needs no fit of its own, if its estimator has had one.
        inner, pos_label = getattr(model, "estimator_", model.estimator), model.pos_label
        threshold = 0.5 if model.threshold == "auto" else model.threshold
    else:
        return accept(model)
    if model.response_method == "decision_function":
        raise ValueError(
            f"The threshold of this {type(model).__name__} is on decision_function, but mlcore "
            "keeps one on a probability: use response_method='predict_proba'"
        )
    return unwrapped(inner, accept).with_threshold(threshold, pos_label=pos_label)


def _fitted(wrapper: Any, attribute: str, condition: str = "") -> Any:
    if not hasattr(wrapper, attribute):
        raise ValueError(f"This {type(wrapper).__name__} has no model yet: fit it{condition}")
    return getattr(wrapper, attribute)
