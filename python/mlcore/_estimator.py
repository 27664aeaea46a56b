"""The estimator protocol: scikit-learn's base classes if it is installed, or else small stand-ins.

Importing scikit-learn takes about a second, so only modules that define estimators import this.
"""

import inspect
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

import numpy as np

__all__ = [
    "UNUSED",
    "Bunch",
    "ClassifierMixin",
    "ConvergenceWarning",
    "DataConversionWarning",
    "Estimator",
    "MultiOutputMixin",
    "RegressorMixin",
]

if not TYPE_CHECKING and find_spec("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning, DataConversionWarning, NotFittedError
    from sklearn.utils import Bunch
    from sklearn.utils.metadata_routing import UNUSED
else:
    UNUSED = None

    class ConvergenceWarning(UserWarning):
        """A fit ran out of steps."""

    class DataConversionWarning(UserWarning):
        """Input was reshaped."""

    class Bunch(dict[str, Any]):
        def __getattr__(self, name: str) -> Any:
            if name not in self:
                raise AttributeError(name)
            return self[name]

    class NotFittedError(ValueError, AttributeError):
        """An estimator was used before `fit`."""

    class ClassifierMixin:
        pass

    class RegressorMixin:
        pass

    class MultiOutputMixin:
        pass

    class BaseEstimator:
        """Holds the arguments of `__init__` as attributes of the same names."""

        def get_params(self, deep: bool = True) -> dict[str, Any]:
            return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

        def set_params(self, **params: Any) -> Self:
            if unknown := params.keys() - self.get_params().keys():
                raise ValueError(f"Invalid parameter {min(unknown)!r} for estimator {self!r}")
            vars(self).update(params)
            return self

        def __repr__(self) -> str:
            defaults = inspect.signature(type(self)).parameters
            changed = (
                f"{name}={value!r}"
                for name, value in sorted(self.get_params().items())
                if repr(value) != repr(defaults[name].default)
            )
            return f"{type(self).__name__}({', '.join(changed)})"


class Estimator(BaseEstimator):
    n_features_in_: int

    def _hold(self, arguments: dict[str, Any]) -> None:
        """Keeps the arguments of `__init__` unchanged, as scikit-learn's protocol asks."""
        vars(self).update((name, value) for name, value in arguments.items() if name != "self")

    def _require_y(self, y: object) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )

    def _describe_input(self, features: int, names: tuple[str, ...] | None) -> Self:
        self.n_features_in_ = features
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _check_fitted(self, attribute: str) -> None:
        if attribute not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet: call fit first"
            )
