"""Fitting 100 rounds of boosting from the raw array or frame, with every library on all cores."""

import math
import statistics
import sys
import time

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from conftest import against, duration
from mlcore import ensemble
from sklearn.metrics import log_loss, root_mean_squared_error
from test_batch import peak_megabytes
from workloads import Workload, generated, real_sets

LIGHTGBM = "LightGBM"


def kind_of(data):
    return "Classifier" if data.classes else "Regressor"


def held_out_loss(model, data):
    if not data.classes:
        return root_mean_squared_error(data.y_test, model.predict(data.X_test))
    return log_loss(data.y_test, model.predict_proba(data.X_test), labels=model.classes_)


def split_frame(name, table, has_classes, seed=0):
    """A fifth is held out, less any rows whose class training lacks."""
    X = table.sample(frac=1, random_state=seed)
    y = X.pop("target")
    y = pd.factorize(y, sort=True)[0] if has_classes else y.to_numpy(float)
    rows = len(y) * 4 // 5
    kept = rows + np.flatnonzero(np.isin(y[rows:], y[:rows]) | (not has_classes))
    classes = len(set(y[:rows])) if has_classes else None
    return Workload(name, X.iloc[:rows], y[:rows], X.iloc[kept], y[kept], classes)


def contenders(data, leaves):
    """oneDAL limits only the depth, so its trees have one leaf more."""
    kind = kind_of(data)
    ours, theirs = (
        getattr(ensemble, f"HistGradientBoosting{kind}"),
        getattr(lightgbm, f"LGBM{kind}"),
    )
    models = {
        "mlcore": ours(max_leaf_nodes=leaves, early_stopping=False),
        LIGHTGBM: theirs(num_leaves=leaves, verbose=-1),
    }
    if isinstance(data.X, np.ndarray):
        models["LightGBM, quantised"] = theirs(
            num_leaves=leaves, verbose=-1, use_quantized_grad=True
        )
        models["XGBoost"] = getattr(xgboost, f"XGB{kind}")(
            learning_rate=0.1, max_leaves=leaves, max_depth=0, grow_policy="lossguide"
        )
        models["oneDAL"] = getattr(
            pytest.importorskip("daal4py.sklearn.ensemble"), f"GBTDAAL{kind}"
        )(max_iterations=100, max_tree_depth=leaves.bit_length(), shrinkage=0.1)
    return models


def race(models, data):
    """Each one's best time in up to five interleaved rounds, and its held-out loss."""
    seconds = dict.fromkeys(models, math.inf)
    for turn in range(5):
        for name, model in models.items():
            if turn == 0 or turn * seconds[name] < 4:
                # The last contender's threads may still be spinning.
                time.sleep(0.1)
                start = time.perf_counter()
                model.fit(data.X, data.y)
                seconds[name] = min(seconds[name], time.perf_counter() - start)
    return seconds, {name: held_out_loss(model, data) for name, model in models.items()}


def table_row(work, seconds, losses, target):
    ours, peers = seconds["mlcore"], [LIGHTGBM]
    if len(seconds) > 2:
        peers.append(min(seconds.keys() - {"mlcore"}, key=seconds.get))
    cells = [work, f"{duration(ours)}, loss {losses['mlcore']:.4g}"]
    for peer, least in zip(peers, [target, 2], strict=False):
        timing = f"{peer} {duration(seconds[peer])}, loss {losses[peer]:.4g}"
        cells += [timing, against(seconds[peer] / ours, least)]
    return f"| {' | '.join(cells)} |"


@pytest.mark.parametrize(("classes", "leaves"), [(2, 31), (2, 255), (None, 31), (10, 31)])
def test_a_million_rows(note, classes, leaves):
    data = generated(classes)
    note(table_row(f"{data.name}, {leaves} leaves", *race(contenders(data, leaves), data), 3))


def test_real_sets(request, note):
    folder, ratios = request.config.getoption("--data"), []
    for name, classes in real_sets(folder):
        data = split_frame(name, pd.read_parquet(folder / f"{name}.parquet"), bool(classes))
        seconds, losses = race(contenders(data, 31), data)
        ratios.append(seconds[LIGHTGBM] / seconds["mlcore"])
        note(table_row(name, seconds, losses, 1.5))
    if ratios:
        note(f"| Geometric mean | | | {against(statistics.geometric_mean(ratios), 3)} |")


FIT = """
import numpy as np
{statement}
X = np.random.default_rng(0).standard_normal((10_000_000, 28), np.float32)
y = X[:, 0] * X[:, 1] > X[:, 2]
{fit}
"""


def test_peak_memory(note):
    programs = {
        "the data alone": ("import sklearn.base", ""),
        "mlcore": (
            "from mlcore.ensemble import HistGradientBoostingClassifier as Model",
            "Model(max_iter=5, early_stopping=False).fit(X, y)",
        ),
        LIGHTGBM: (
            "from lightgbm import LGBMClassifier as Model",
            "Model(n_estimators=5, verbose=-1).fit(X, y)",
        ),
    }
    for name, (statement, fit) in programs.items():
        peak = peak_megabytes([sys.executable, "-c", FIT.format(statement=statement, fit=fit)])
        note(f"Peak memory on 10M x 28, {name}: {peak:,.0f} MB")
