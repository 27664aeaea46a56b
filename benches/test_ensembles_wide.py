"""Forests, boosting, imported models and SHAP values, on odd inputs and through each interface.

Forests have 20 trees and boosted models 20 rounds, so that the slowest peers finish.
"""

import subprocess
import sys
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import dask.dataframe as dd
import lightgbm
import mlcore
import mlcore.dask
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.ensemble
import xgboost
from mlcore import ensemble
from mlcore.inspection import shap_values

TREES, MOST_EXPLAINED = 20, 100_000
SIZES = [100, 10_000, 1_000_000]


class Case(NamedTuple):
    X: Any
    y: np.ndarray
    n_jobs: int

    @property
    def numbers(self):
        """For the libraries that take no categories."""
        if not isinstance(self.X, pd.DataFrame):
            return self.X
        codes = {name: self.X[name].cat.codes for name in self.X.select_dtypes("category")}
        return self.X.assign(**codes).to_numpy(np.float32)


@cache
def case(shape, rows):
    rng = np.random.default_rng(7)
    X = rng.standard_normal((rows, 5000 if shape == "5,000 columns" else 16), np.float32)
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3:9].sum(axis=1) / 3
    signal += rng.normal(size=rows) / 2
    if shape == "sparse text":
        words = (rng.zipf(1.25, (rows, 40)) - 1) % 50_000
        starts = np.arange(rows + 1, dtype=np.int32) * 40
        counts = np.ones(words.size, np.float32), words.ravel().astype(np.int32), starts
        X = scipy.sparse.csr_matrix(counts, (rows, 50_000))
        X.sum_duplicates()
        signal = X @ (rng.normal(size=50_000) * (np.arange(50_000) > 9)) + signal
    elif shape in ("10,000 categories", "table"):
        X, count = pd.DataFrame(X[:, :12]).add_prefix("x"), 30 if shape == "table" else 10_000
        for name in "abc":
            codes = (rng.random(rows) ** 3 * count).astype(int)
            X[name] = pd.Categorical.from_codes(codes, [f"{name}{code}" for code in range(count)])
            signal += rng.normal(size=count)[codes] / 2
    elif shape == "mostly missing":
        X[rng.random(X.shape) < 0.9] = np.nan
    elif shape == "sorted rows":
        order = np.argsort(signal)
        X, signal = X[order], signal[order]
    shares = signal.argsort().argsort() / rows
    y = shares * 100 if shape == "100 classes" else shares > (0.997 if "rare" in shape else 0.5)
    return Case(X, y.astype(int), 1 if shape == "one thread" else 2)


SHAPES = [
    *(("plain", rows) for rows in SIZES),
    ("5,000 columns", 10_000),
    ("100 classes", 10_000),
    *(
        (shape, rows)
        for shape in [
            *("sparse text", "10,000 categories", "mostly missing"),
            *("sorted rows", "rare positives", "one thread"),
        ]
        for rows in (10_000, 200_000)
    ),
]
by_shape = pytest.mark.parametrize(("shape", "rows"), SHAPES)


def forests(data):
    # Full trees on a million rows would take scikit-learn many minutes.
    options = {
        "n_estimators": TREES,
        "n_jobs": data.n_jobs,
        "max_samples": min(len(data.y), 200_000),
    }
    options["max_depth"] = 50 if scipy.sparse.issparse(data.X) else None
    numbers = data.numbers
    peers = {"scikit-learn": sklearn.ensemble.RandomForestClassifier(**options)}
    if find_spec("sklearnex") and isinstance(numbers, np.ndarray) and not np.isnan(numbers).any():
        import sklearnex.ensemble

        peers["oneDAL"] = sklearnex.ensemble.RandomForestClassifier(**options)
    return ensemble.RandomForestClassifier(**options), peers, numbers


@by_shape
def test_forest(compare, shape, rows):
    data = case(shape, rows)
    ours, peers, numbers = forests(data)
    fits = {name: partial(peer.fit, numbers, data.y) for name, peer in peers.items()}
    compare(f"Fit a forest: {shape}", rows, partial(ours.fit, data.X, data.y), fits)
    scores = {name: partial(peer.predict_proba, numbers) for name, peer in peers.items()}
    compare(f"Score a forest: {shape}", rows, partial(ours.predict_proba, data.X), scores)


def boosters(data):
    """Rare classes make the default steps diverge in both, which a little L2 prevents."""
    shared = {"n_estimators": TREES, "learning_rate": 0.1, "n_jobs": data.n_jobs, "reg_lambda": 1}
    by_leaf = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide"}
    return {
        "LightGBM": lightgbm.LGBMClassifier(**shared, verbose=-1),
        "XGBoost": xgboost.XGBClassifier(**shared, **by_leaf, enable_categorical=True),
    }


def our_booster(data):
    return ensemble.HistGradientBoostingClassifier(
        max_iter=TREES, l2_regularization=1, early_stopping=False, n_jobs=data.n_jobs
    )


def head(X, rows):
    return X[:rows] if X.shape[0] > rows else X


@by_shape
def test_boosting(compare, shape, rows):
    data = case(shape, rows)
    X, y, n_jobs = data
    peers = boosters(data)
    fits = {name: partial(peer.fit, X, y) for name, peer in peers.items()}
    compare(f"Boost: {shape}", rows, partial(our_booster(data).fit, X, y), fits)

    for name, peer in peers.items():
        scorers = {name: partial(peer.predict_proba, X)}
        if find_spec("daal4py") and isinstance(X, np.ndarray) and n_jobs > 1:
            import daal4py.mb

            scorers["oneDAL"] = partial(daal4py.mb.convert_model(peer).predict_proba, X)
        ours = partial(mlcore.import_model(peer).predict_proba, X, n_jobs)
        compare(f"Score {name}'s model: {shape}", rows, ours, scorers)

    # The values are dense, so wide rows are explained in smaller numbers.
    some = head(X, min(MOST_EXPLAINED, 20_000_000 // X.shape[1] // (y.max() + 1)))
    booster = peers["XGBoost"].get_booster()

    def theirs():
        return booster.predict(xgboost.DMatrix(some, enable_categorical=True), pred_contribs=True)

    ours = partial(shap_values, mlcore.import_model(booster), some, n_jobs=n_jobs)
    compare(f"Explain: {shape}", rows, ours, {"XGBoost": theirs})


@cache
def table_model():
    data = case("table", 10_000)
    return boosters(data)["LightGBM"].set_params(n_estimators=100).fit(data.X, data.y)


@pytest.mark.parametrize("rows", SIZES)
@pytest.mark.parametrize("library", ["pandas", "pandas with strings", "polars"])
def test_frames(compare, library, rows):
    """The peers get pandas' categoricals, which is their quickest input."""
    data = case("table", rows)
    strings = data.X.astype(dict.fromkeys("abc", "str"))
    X = {"pandas": data.X, "pandas with strings": strings}.get(library)
    X = pl.from_pandas(strings) if X is None else X
    fits = {name: partial(peer.fit, data.X, data.y) for name, peer in boosters(data).items()}
    compare(f"Boost: {library}", rows, partial(our_booster(data).fit, X, data.y), fits)
    model, theirs = mlcore.import_model(table_model()), table_model()
    scorers = {"LightGBM": partial(theirs.predict_proba, data.X)}
    compare(f"Score LightGBM's model: {library}", rows, partial(model.predict_proba, X), scorers)


SCRIPT = """
import sys
import lightgbm, pandas as pd
command, source, target = sys.argv[1:]
X = pd.read_parquet(source)
y = X.pop("y")
if command == "fit":
    lightgbm.LGBMClassifier(verbose=-1).fit(X, y).booster_.save_model(target)
else:
    booster = lightgbm.Booster(model_file=source + ".txt")
    pd.DataFrame(booster.predict(X, pred_contrib=command == "explain")).to_parquet(target)
"""


@pytest.mark.parametrize("rows", SIZES)
def test_command_line(compare, tmp_path, rows):
    data, source, out = case("table", rows), tmp_path / "rows.parquet", tmp_path / "out.parquet"
    table_model().booster_.save_model(model := f"{source}.txt")

    def run(*arguments):
        return partial(
            subprocess.run, [sys.executable, *arguments], check=True, capture_output=True
        )

    like_lightgbm = ["--model=boosting", "--n-folds=1", "--max-iter=100", "--max-leaf-nodes=31"]
    for name, arguments, count in [
        ("fit", ["fit", source, "--target=y", *like_lightgbm, "--holdout=0"], rows),
        ("predict", ["predict", model, source, "--proba"], rows),
        ("explain", ["predict", model, source, "--reasons=3"], MOST_EXPLAINED),
    ]:
        data.X.assign(y=data.y)[:count].to_parquet(source)
        ours, theirs = (
            run("-m", "mlcore", *arguments, "-o", out),
            run("-c", SCRIPT, name, source, out),
        )
        compare(f"The command line: {name}", rows, ours, {"LightGBM": theirs})


@pytest.mark.parametrize("rows", SIZES)
def test_scoring_on_dask(compare, rows):
    lazy, theirs = dd.from_pandas(case("table", rows).X, npartitions=4), table_model()
    model = mlcore.import_model(theirs)

    def with_lightgbm():
        return lazy.map_partitions(theirs.predict_proba, meta=np.zeros((0, 2))).compute()

    ours = lambda: mlcore.dask.predict_proba(model, lazy).compute()  # noqa: E731
    compare("Score LightGBM's model: Dask", rows, ours, {"LightGBM": with_lightgbm})
