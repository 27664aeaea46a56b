"""Fitting, scoring and evaluating models on Dask frames and arrays."""

from mlcore.dask._fit import fit
from mlcore.dask._scoring import evaluate, predict, predict_proba

__all__ = ["evaluate", "fit", "predict", "predict_proba"]
