"""Models that LightGBM, XGBoost or scikit-learn fitted. Reading a file needs none of them."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mlcore._errors import invalid, is_real
from mlcore._import import lightgbm, xgboost
from mlcore._import.errors import UnsupportedModelError, check_not_overridden
from mlcore._import.files import import_file
from mlcore._input.coded_schema import CodedSchema
from mlcore._input.tables import as_table
from mlcore._model import file
from mlcore._model.model import Model
from mlcore._model.wrappers import unwrapped


def import_model(source: Any, X: object = None, *, missing: float | None = None) -> Model:
    """A `Model` that scores as a fitted LightGBM, XGBoost or scikit-learn model does.

    `source` is a booster or an estimator, or the path of a file that LightGBM or XGBoost saved.
    `X` is a pandas frame with the dtypes of the training data, and needs no rows. It supplies the
    categories that a booster has not recorded, or which columns they belong to. `missing` is
    XGBoost's parameter, which its boosters and files do not record.
    """
    if isinstance(source, str) and source.startswith(("tree\n", '{"')):
        raise ValueError("Expected the path of a model file, but got its content")
    if not (missing is None or is_real(missing)):
        raise invalid("missing", "a number or None", missing)
    if isinstance(source, str | os.PathLike):
        model = import_file(Path(source), missing)
    else:
        model = unwrapped(source, partial(_from_object, missing=missing))
    if missing is not None and getattr(model._source, "library", None) != "XGBoost":
        raise ValueError("missing applies only to a model that is imported from XGBoost")
    if X is None or not isinstance(model.schema, CodedSchema):
        return model
    if (table := as_table(X)) is None:
        raise TypeError(f"X must be a pandas frame, but is {type(X).__name__}")
    return model._with_schema(model.schema.complete_categories(table))


def as_model(fitted: Any) -> Model:
    """The model of a fitted object, whether mlcore or another library made it."""
    is_theirs = _libraries_of(fitted) & {"lightgbm", "sklearn", "xgboost"}
    return import_model(fitted) if is_theirs else Model.of(fitted)


def _libraries_of(source: Any) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(source).__mro__}


def _from_object(source: Any, missing: float | None) -> Model:
    libraries = _libraries_of(source)
    if "catboost" in libraries:
        raise UnsupportedModelError("CatBoost models are not supported")
    if "mlcore" in libraries:
        return Model.of(source)
    for library in libraries & {"lightgbm", "xgboost"}:
        check_not_overridden(source, library)
    if "lightgbm" in libraries:
        return lightgbm.from_object(source)
    if "xgboost" in libraries:
        return xgboost.from_object(source, missing)
    if "sklearn" in libraries:
        # This imports scikit-learn, which other sources need not wait for.
        from mlcore._sklearn.importing import import_estimator

        return import_estimator(source)
    raise TypeError(
        "Expected a fitted LightGBM, XGBoost or scikit-learn model, or the path of a model file, "
        f"but got {type(source).__name__}"
    )


def open_model(path: Path, load: Callable[[Path], Any] = Model.load) -> Any:
    """The model in a file of any format. `load` reads mlcore's own."""
    return load(path) if is_model_file(path) else import_file(path)


def is_model_file(path: Path) -> bool:
    """Whether `mlcore.save` wrote it."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(file.MAGIC)) == file.MAGIC
