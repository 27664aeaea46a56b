"""The parameters of an estimator, as those of its counterpart in the other library."""

from collections.abc import Iterable
from typing import Any

from mlcore._model.model import Model


def counterpart(estimator: Any, names: Iterable[str], source: Any, target: Any) -> Any:
    """An unfitted estimator of the module `target`, with the parameters that both have."""
    for name in names:
        if isinstance(estimator, getattr(source, name)):
            other, given = getattr(target, name)(), estimator.get_params(deep=False)
            return other.set_params(
                **{key: given[key] for key in other.get_params() if key in given}
            )
    library = source.__name__.split(".")[0]
    raise TypeError(f"Expected a tree or forest estimator from {library}, but got {estimator!r}")


def describe_fitted(theirs: Any, ours: Any) -> None:
    """Gives a scikit-learn estimator our fitted attributes, and parameters that it takes."""
    for name in ["classes_", "n_classes_", "n_features_in_", "n_outputs_", "feature_names_in_"]:
        if hasattr(ours, name):
            setattr(theirs, name, getattr(ours, name))
    theirs.criterion = theirs.criterion.replace("friedman_mse", "squared_error")
    if isinstance(constraints := theirs.monotonic_cst, dict):
        names = Model.of(ours).schema.names.given or ()
        theirs.monotonic_cst = [constraints.get(name, 0) for name in names] or None
