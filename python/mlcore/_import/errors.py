"""Telling a model that cannot be imported from one that is damaged."""

from mlcore._errors import warn

PREDICTION_METHODS = ("predict", "predict_proba", "decision_function", "_raw_predict")


class UnsupportedModelError(ValueError):
    """The model is sound, but mlcore cannot score it exactly."""

    __module__ = "mlcore"


def check_not_overridden(source: object, library: str) -> None:
    """Refuses an object whose predictions come from code outside its `library`."""
    for name in PREDICTION_METHODS:
        owner = next((kind for kind in type(source).__mro__ if name in vars(kind)), None)
        is_foreign = owner is not None and owner.__module__.partition(".")[0] != library
        if is_foreign or name in getattr(source, "__dict__", ()):
            raise UnsupportedModelError(
                f"This {type(source).__name__} overrides {name}, so its trees alone may not give "
                f"its predictions. Only classes that predict as {library}'s do can be imported"
            )


def describe_newer_release(release: str) -> str:
    return f"{release} is newer than this version of mlcore knows"


def warn_of_newer_release(release: str) -> None:
    warn(
        f"{describe_newer_release(release)}, so its predictions may differ from mlcore's. Upgrade "
        "mlcore, or compare the predictions of both."
    )
