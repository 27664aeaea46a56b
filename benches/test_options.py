"""The rest of scikit-learn's trees, sparse input, and tables."""

import json
from functools import cache, partial

import mlcore.tree
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn.tree
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from workloads import generated

LIBRARIES = {"mlcore": mlcore.tree, "scikit-learn": sklearn.tree}
each_library = pytest.mark.parametrize("contender", LIBRARIES)


def rounds(contender):
    return 3 if contender == "mlcore" else 1


@cache
def friedman():
    X, y = make_friedman1(200_000, 20, noise=1, random_state=0)
    return X.astype(np.float32), y, np.random.default_rng(0).random(X.shape)


OPTIONS = {
    "`absolute_error`": (10, {"criterion": "absolute_error"}, lambda X, y, noise: (X, y)),
    "`poisson`": (
        40,
        {"criterion": "poisson"},
        lambda X, y, noise: (X, np.random.default_rng(0).poisson(y.clip(0) / 4)),
    ),
    "random splitter": (5, {"splitter": "random"}, lambda X, y, noise: (X, y)),
    "1,000 leaves": (40, {"max_leaf_nodes": 1000}, lambda X, y, noise: (X, y)),
    "weights": (40, {}, lambda X, y, noise: (X, y, noise[:, 0])),
    "20% NaN": (40, {}, lambda X, y, noise: (np.where(noise < 0.2, np.nan, X), y)),
    "5 outputs": (
        40,
        {},
        lambda X, y, noise: (X, y[:, np.newaxis] + 9 * X[:, 5:10] + noise[:, :5]),
    ),
    "monotonic": (None, {"monotonic_cst": [1, 1, 0, 1, 1] + [0] * 15}, lambda X, y, noise: (X, y)),
}


@each_library
@pytest.mark.parametrize("option", OPTIONS)
def test_option(race, option, contender):
    target, params, arrange = OPTIONS[option]
    model, data = (
        LIBRARIES[contender].DecisionTreeRegressor(random_state=0, **params),
        arrange(*friedman()),
    )
    race(
        f"Fit 200,000 x 20, {option}",
        contender,
        lambda: model.fit(*data),
        targets=(target, None),
        rounds=rounds(contender),
    )


@cache
def sparse(kind):
    """Words follow Zipf's law, and a few hundred features decide the class."""
    rng = np.random.default_rng(0)
    rows, columns, stored = (100_000, 100_000, 50) if kind == "uniform" else (20_000, 50_000, 80)
    draws = rng.random(rows * stored)
    indices = draws * columns if kind == "uniform" else columns**draws - 1
    parts = (
        rng.random(len(draws), np.float32),
        indices.astype(np.int32),
        np.arange(rows + 1, dtype=np.int32) * stored,
    )
    X = scipy.sparse.csr_array(parts, shape=(rows, columns))
    X.sum_duplicates()
    return X, X[:, :500] @ rng.normal(size=500) + rng.normal(0, 0.1, rows) > 0


SPARSE = {
    "100,000 x 100,000 at 0.05%, depth 50": ("uniform", 50),
    "20,000 x 50,000 like text, no limit": ("text", None),
}


@cache
def sparse_model(work, contender):
    return LIBRARIES[contender].DecisionTreeClassifier(max_depth=SPARSE[work][1], random_state=0)


@each_library
@pytest.mark.parametrize("work", SPARSE)
def test_sparse_fit(race, work, contender):
    model, data = sparse_model(work, contender), sparse(SPARSE[work][0])
    race(
        f"Fit sparse {work}",
        contender,
        lambda: model.fit(*data),
        targets=(5, None),
        rounds=rounds(contender),
    )


@each_library
@pytest.mark.parametrize("work", SPARSE)
def test_sparse_predict(race, work, contender):
    model, (X, y) = sparse_model(work, contender), sparse(SPARSE[work][0])
    model = model if hasattr(model, "tree_") else model.fit(X, y)
    race(f"Predict sparse {work}", contender, lambda: model.predict(X), targets=(5, None))


@pytest.fixture
def read(request):
    """A real set with its categories as strings, and whether it has classes."""
    folder = request.config.getoption("--data") or pytest.skip("there are no real sets")
    classes = {
        entry["name"]: entry["classes"]
        for entry in json.loads((folder / "datasets.json").read_text())
    }

    def read(name):
        frame = pd.read_parquet(folder / f"{name}.parquet")
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))
        return frame.drop(columns="target"), frame["target"], bool(classes[name])

    return read


def learner(contender, has_classes, **params):
    library = LIBRARIES[contender]
    tree = (library.DecisionTreeClassifier if has_classes else library.DecisionTreeRegressor)(
        **params
    )
    if contender == "mlcore":
        return tree
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    return make_pipeline(
        make_column_transformer(
            (encoder, make_column_selector(dtype_exclude="number")), remainder="passthrough"
        ),
        tree,
    )


@each_library
@pytest.mark.parametrize("step", ["Fit", "Predict"])
@pytest.mark.parametrize("name", ["adult", "flights", "diamonds", "bird_strikes"])
def test_frames_with_strings(race, read, name, step, contender):
    X, y, has_classes = read(name)
    model = learner(contender, has_classes)
    run = partial(model.fit, X, y) if step == "Fit" else partial(model.fit(X, y).predict, X)
    is_slow = contender != "mlcore" and len(X) > 100_000
    race(
        f"{step} {name} with strings",
        contender,
        run,
        targets=(20, None),
        rounds=1 if is_slow else None,
    )


@pytest.mark.parametrize("contender", ["mlcore", "column-major array"])
@pytest.mark.parametrize("library", ["pandas", "polars", "Arrow"])
@pytest.mark.parametrize("depth", [8, None])
def test_numeric_frame(race, library, depth, contender):
    data = generated(2)
    X = np.asfortranarray(data.X)
    model = mlcore.tree.DecisionTreeClassifier(max_depth=depth).fit(X, data.y)
    if contender == "mlcore":
        table = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "Arrow": pa.table}[library]
        X = table({f"x{index}": column for index, column in enumerate(X.T)})
    work = f"Predict 1M x 28 from {library}, {f'depth {depth}' if depth else 'no limit'}"
    race(work, contender, lambda: model.predict(X), targets=(None, 0.67))


@pytest.mark.parametrize("contender", ["mlcore", "`apply`"])
def test_explain(race, contender):
    data = generated(2)
    model = mlcore.tree.DecisionTreeClassifier(max_depth=12).fit(data.X, data.y)
    run = model.explain if contender == "mlcore" else model.apply
    race("Explain 1M x 28, depth 12", contender, lambda: run(data.X), targets=(None, None))


def search(contender, grid):
    prefix = "" if contender == "mlcore" else "decisiontreeclassifier__"
    return GridSearchCV(
        learner(contender, True), {prefix + name: values for name, values in grid.items()}
    )


@each_library
def test_grid_search(race, read, contender):
    X, X_test, y, y_test = train_test_split(*read("adult")[:2], random_state=0)
    model = search(contender, {"max_depth": [6, 12, None], "min_samples_leaf": [1, 30]})
    race(
        "`GridSearchCV` on adult",
        contender,
        lambda: model.fit(X, y),
        targets=(10, None),
        rounds=rounds(contender),
        quality=lambda model: model.score(X_test, y_test),
    )


@each_library
def test_choosing_ccp_alpha(race, read, contender):
    X, X_test, y, y_test = train_test_split(*read("adult")[:2], random_state=0)
    model = (
        learner(contender, True, ccp_alpha="cv")
        if contender == "mlcore"
        else search(contender, {"ccp_alpha": np.geomspace(1e-5, 1e-2, 30)})
    )
    race(
        "Choosing `ccp_alpha` on adult",
        contender,
        lambda: model.fit(X, y),
        targets=(100, None),
        rounds=rounds(contender),
        quality=lambda model: model.score(X_test, y_test),
    )
