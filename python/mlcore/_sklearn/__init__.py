"""Converting to and from scikit-learn's estimators."""

from typing import Any

from mlcore._sklearn import forests, trees


def from_sklearn(estimator: Any) -> Any:
    """An mlcore tree or forest that predicts exactly as a fitted one of scikit-learn does."""
    return (forests if hasattr(estimator, "n_estimators") else trees).from_sklearn(estimator)


def to_sklearn(estimator: Any) -> Any:
    """A scikit-learn estimator with the same nodes, for tools that need one.

    It rounds its input to float32, so a value very near a threshold may go the other way.
    """
    if getattr(estimator, "_threshold", None):
        raise ValueError(
            "scikit-learn's estimators cannot hold a threshold: convert with_threshold(None), and "
            "wrap the result in a FixedThresholdClassifier"
        )
    return (forests if hasattr(estimator, "n_estimators") else trees).to_sklearn(estimator)
