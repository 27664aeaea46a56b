"""Why a model gave each row its score."""

from mlcore.inspection._shap import shap_values
from mlcore.inspection._values import Reasons, ShapValues

__all__ = ["Reasons", "ShapValues", "shap_values"]
