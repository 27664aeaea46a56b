"""SHAP values, beside the fastest other libraries. Each starts from the fitted model and an array.

XGBoost's speed differs greatly between releases, so its version is part of its name. Releases after
3.2 need Python 3.12 or newer.
"""

from functools import cache, partial
from importlib.util import find_spec

import mlcore
import numpy as np
import pandas as pd
import pytest
import shap
import sklearn.ensemble
import xgboost
from conftest import against, duration
from mlcore.inspection import shap_values
from test_imported import booster_of
from workloads import generated

BACKGROUND_ROWS = 100
IS_OLD_XGBOOST = xgboost.__version__.startswith("3.2")


def with_woodelf(booster, X, background=None):
    import woodelf

    names = [f"f{index}" for index in range(X.shape[1])]
    data = None if background is None else pd.DataFrame(background, columns=names)
    explainer = woodelf.WoodelfExplainer(booster, data)
    return explainer.shap_values(pd.DataFrame(X, columns=names), verbose=False)


def with_onedal(booster, X):
    import daal4py.mb

    return daal4py.mb.convert_model(booster).predict(X, pred_contribs=True)[:, :-1]


def with_xgboost(booster, X):
    return booster.predict(xgboost.DMatrix(X), pred_contribs=True)[:, :-1]


def with_shap(model, X, background=None):
    return shap.TreeExplainer(model, background).shap_values(X, check_additivity=False)


def with_mlcore(model, X, background=None):
    return shap_values(model, X, background).values


@pytest.fixture
def race_values(interleaved, note):
    def enter(work, arguments, peers, target):
        """`target` gives the least ratio for a peer's name."""
        runs = {
            name: partial(run, *arguments)
            for name, run in ({"mlcore": with_mlcore} | peers).items()
        }
        seconds, values = interleaved(runs)
        ours = seconds.pop("mlcore")
        for name in peers:
            # Woodelf misplaces a rare row.
            assert np.isclose(values[name], values["mlcore"], atol=1e-4).mean() > 0.999, name
        ratios = (
            f"{name} {duration(theirs)}, {against(theirs / ours, target(name))}"
            for name, theirs in seconds.items()
        )
        note(f"{work}: {duration(ours)}. {'; '.join(ratios)}")

    return enter


@pytest.mark.parametrize("rows", [1000, 20_000, 200_000])
def test_shallow_trees(race_values, rows):
    version = f"XGBoost {xgboost.__version__}"
    peers = {version: with_xgboost}
    peers |= {"oneDAL": with_onedal} if find_spec("daal4py") else {}
    peers |= {"Woodelf": with_woodelf} if find_spec("woodelf") else {}
    arguments = booster_of("XGBoost", 100, 6), generated(2).X[-rows:]

    def target(name):
        return 25 if name == version and IS_OLD_XGBOOST else 3

    race_values(f"SHAP, 100 trees of depth 6, {rows:,} rows", arguments, peers, target)


@pytest.mark.parametrize("rows", [1000, 10_000])
def test_shallow_trees_with_a_background(race_values, rows):
    X = generated(2).X
    arguments = booster_of("XGBoost", 100, 6), X[-rows:], X[:BACKGROUND_ROWS]
    peers = {"shap": with_shap, "Woodelf": with_woodelf}
    work = f"SHAP with a background, 100 trees of depth 6, {rows:,} rows"
    race_values(work, arguments, peers, lambda _: None)


@cache
def forest():
    X, y = generated(2).X[:20_000], generated(2).y[:20_000]
    return sklearn.ensemble.RandomForestClassifier(random_state=0, n_jobs=-1).fit(X, y)


@pytest.mark.parametrize("has_background", [False, True])
def test_full_trees(race_values, has_background):
    X = generated(2).X
    arguments = forest(), X[-200:], X[:BACKGROUND_ROWS] if has_background else None
    leaves = mlcore.import_model(forest()).n_leaves
    work = f"SHAP{' with a background' * has_background}, a forest of {leaves:,} leaves, 200 rows"
    race_values(work, arguments, {"shap": with_shap}, lambda _: None if has_background else 20)
