"""Decision trees, forests, boosting and metrics: scikit-learn's API on a Rust core."""

from importlib import import_module
from typing import TYPE_CHECKING

from mlcore._core import SIMD_LEVEL, __version__

__all__ = [
    "SIMD_LEVEL",
    "Model",
    "UnsupportedModelError",
    "__version__",
    "import_model",
    "load",
    "save",
]

if TYPE_CHECKING:
    from mlcore._import import import_model
    from mlcore._import.errors import UnsupportedModelError
    from mlcore._model.model import Model
    from mlcore._persistence import load, save
else:

    def __getattr__(name: str) -> object:
        # Importing the trees here would slow every import of the metrics.
        if name in ("load", "save"):
            return getattr(import_module("mlcore._persistence"), name)
        if name in ("import_model", "UnsupportedModelError"):
            return getattr(import_module("mlcore._import"), name)
        if name == "Model":
            return import_module("mlcore._model.model").Model
        if name in ("ensemble", "information", "inspection", "linear_model", "metrics", "tree"):
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
