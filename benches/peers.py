"""How each library grows one tree from a raw array, on all cores where it can.

A learner takes a workload and a depth, and returns a function that fits, or None if it cannot grow
such a tree. Fitting returns a `Model`.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from typing import Any, NamedTuple

import lightgbm
import mlcore.tree
import numpy as np
import pytest
import sklearn.tree
import xgboost

LIGHTGBM_LEAVES = 131_072


class Model(NamedTuple):
    fitted: Any
    predict: Callable


def _estimator(module):
    def learner(data, depth):
        kind = module.DecisionTreeClassifier if data.classes else module.DecisionTreeRegressor

        def fit():
            estimator = kind(max_depth=depth).fit(data.X, data.y)
            return Model(estimator, estimator.predict)

        return fit

    return learner


def _onedal(data, depth):
    daal4py = pytest.importorskip("daal4py")
    task = "classification" if data.classes else "regression"
    common = {"fptype": "float"} | ({"nClasses": data.classes} if data.classes else {})
    # oneDAL takes no missing values. Filling them in is not counted in its time.
    has_missing = np.isnan(data.X).any() or np.isnan(data.X_test).any()
    filled = (lambda X: np.nan_to_num(X, nan=-1e9)) if has_missing else (lambda X: X)
    X, y = filled(data.X), data.y.astype(np.float32)[:, np.newaxis]

    def fit():
        training = getattr(daal4py, f"decision_forest_{task}_training")(
            method="hist",
            nTrees=1,
            bootstrap=False,
            featuresPerNode=X.shape[1],
            minBinSize=1,
            minObservationsInLeafNode=1,
            maxTreeDepth=depth or 0,
            **common,
        )
        model = training.compute(X, y).model
        prediction = getattr(daal4py, f"decision_forest_{task}_prediction")
        return Model(model, lambda X: prediction(**common).compute(filled(X), model).prediction)

    return fit


def _decoded(data, predict):
    """One boosting step on squared error is a regression tree, or on indicators a Gini tree."""
    if data.classes is None:
        return predict
    return (
        (lambda X: predict(X) > 0.5) if data.classes == 2 else (lambda X: predict(X).argmax(axis=1))
    )


def _lightgbm(data, depth):
    leaves = 2**depth if depth else len(data.X)
    # It has no single tree for several classes.
    if (data.classes or 2) > 2 or leaves > LIGHTGBM_LEAVES:
        return None
    params = {
        "max_depth": depth or -1,
        "num_leaves": leaves,
        "learning_rate": 1,
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 0,
        "verbose": -1,
    }

    def fit():
        booster = lightgbm.train(params, lightgbm.Dataset(data.X, data.y), 1)
        return Model(booster, _decoded(data, booster.predict))

    return fit


def _xgboost(data, depth):
    params = {"max_depth": depth or 0, "eta": 1, "lambda": 0, "min_child_weight": 0.5}
    y = data.y
    if (data.classes or 2) > 2:
        # It keeps histograms for each class and each node of a level, so memory is a risk.
        if depth is None and data.X.size > 2_000_000:
            return None
        y = np.eye(data.classes, dtype=np.float32)[y]
        params["multi_strategy"] = "multi_output_tree"

    def fit():
        booster = xgboost.train(params, xgboost.QuantileDMatrix(data.X, y), 1)
        return Model(booster, _decoded(data, booster.inplace_predict))

    return fit


LEARNERS = {
    "mlcore": _estimator(mlcore.tree),
    "scikit-learn": _estimator(sklearn.tree),
    "oneDAL": _onedal,
    "LightGBM": _lightgbm,
    "XGBoost": _xgboost,
}


def onnx_scorer(estimator, X):
    import onnxruntime

    # Its releases lag behind scikit-learn's, and then fail to import.
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    graph = skl2onnx.to_onnx(estimator, X[:1], options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return lambda X: session.run(["label"], {"X": np.ascontiguousarray(X, np.float32)})[0]


def onedal_scorer(booster):
    """oneDAL's quickest scorer, which takes boosted trees."""
    return pytest.importorskip("daal4py.mb").convert_model(booster).predict


def read_once(arrays):
    """The floor for any work on the arrays: a vectorised pass over them, on every core."""
    words = [array.reshape(-1).view(np.uint64) for array in arrays]
    pieces = list(zip(*(np.array_split(each, cpu_count()) for each in words), strict=True))
    pool = ThreadPoolExecutor()
    return lambda: list(pool.map(lambda piece: [np.bitwise_or.reduce(a) for a in piece], pieces))
