"""Every public function at three sizes, against the fastest of its peers.

Where no library has a function, its peer is the NumPy expression that a user would write.
"""

import io
import pickle
import sys
from functools import cache, partial
from subprocess import run

import dask.array
import matplotlib.pyplot as plt
import mlcore
import mlcore.dask
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
import rapidstats.metrics
import scipy.special
import scipy.stats
import sklearn.metrics
import sklearn.tree
from mlcore import information, linear_model, metrics, tree
from sklearn.linear_model import LinearRegression, LogisticRegression

SIZES = [100, 10_000, 1_000_000]


@pytest.fixture(params=SIZES)
def rows(request):
    return request.param


@cache
def columns(rows):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, 12))
    number = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=rows)
    chance = scipy.special.expit(X[:, 2])
    return {
        "X": X,
        "number": number,
        "estimate": X[:, 2].copy(),
        "truth": (number > 0).astype(int),
        "guess": (chance > 0.5).astype(int),
        "chance": chance,
        "other chance": rng.random(rows),
        "position": np.arange(rows),
        "grade": np.arange(rows) % 12,
        "group": rng.integers(0, 20, rows),
    }


METRICS = {
    ("truth", "guess"): """accuracy_score balanced_accuracy_score classification_report
        cohen_kappa_score confusion_matrix f1_score fbeta_score hamming_loss jaccard_score
        matthews_corrcoef multilabel_confusion_matrix precision_recall_fscore_support
        precision_score recall_score zero_one_loss""",
    ("truth", "chance"): """average_precision_score brier_score_loss confusion_matrix_at_thresholds
        log_loss precision_recall_curve roc_auc_score roc_curve det_curve""",
    ("number", "estimate"): """mean_absolute_error mean_squared_error r2_score
        root_mean_squared_error d2_absolute_error_score d2_pinball_score explained_variance_score
        max_error mean_absolute_percentage_error mean_pinball_loss median_absolute_error""",
    ("other chance", "chance"): """d2_tweedie_score mean_gamma_deviance mean_poisson_deviance
        mean_squared_log_error mean_tweedie_deviance root_mean_squared_log_error""",
    ("position", "chance"): "auc",
    ("grade", "X"): "top_k_accuracy_score",
}
INPUTS = {name: inputs for inputs, names in METRICS.items() for name in names.split()}
RAPIDSTATS = {
    "average_precision_score": "average_precision",
    "brier_score_loss": "brier_loss",
    "confusion_matrix": "confusion_matrix",
    "mean_squared_error": "mean_squared_error",
    "r2_score": "r2",
    "roc_auc_score": "roc_auc",
    "root_mean_squared_error": "root_mean_squared_error",
}


@pytest.mark.parametrize("name", INPUTS)
def test_metric(compare, name, rows):
    arguments = [columns(rows)[column] for column in INPUTS[name]]
    options = {"beta": 2} if name == "fbeta_score" else {}
    peers = {"scikit-learn": partial(getattr(sklearn.metrics, name), *arguments, **options)}
    if name in RAPIDSTATS:
        peers["rapidstats"] = partial(getattr(rapidstats.metrics, RAPIDSTATS[name]), *arguments)
    compare(name, rows, partial(getattr(metrics, name), *arguments, **options), peers)


def test_confusion_matrix_object(compare, rows):
    truth, guess, group = map(columns(rows).get, ["truth", "guess", "group"])

    def ours():
        return metrics.ConfusionMatrix().update(truth, guess)

    def by_group():
        return [
            sklearn.metrics.confusion_matrix(truth[group == each], guess[group == each])
            for each in np.unique(group)
        ]

    whole = partial(sklearn.metrics.confusion_matrix, truth, guess)
    compare("ConfusionMatrix.update", rows, ours, {"scikit-learn": whole})
    compare(
        "ConfusionMatrix.by_group",
        rows,
        partial(metrics.ConfusionMatrix.by_group, truth, guess, group),
        {"scikit-learn": by_group},
    )


def gini(p):
    return 1 - np.square(p / p.sum(axis=-1, keepdims=True)).sum(axis=-1)


def counts_by_group(y, group):
    values, classes = np.unique(y, return_inverse=True)
    groups = np.unique(group, return_inverse=True)[1]
    counts = np.bincount(groups * len(values) + classes, minlength=(groups.max() + 1) * len(values))
    return counts.reshape(-1, len(values))


def split_cost(y, group):
    counts = counts_by_group(y, group)
    return np.average(gini(counts), weights=counts.sum(axis=1))


ONE, TWO, GROUPED = ["chance"], ["chance", "other chance"], ["truth", "group"]
MEASURES = {
    "entropy": (ONE, "SciPy", partial(scipy.stats.entropy, base=2)),
    "cross_entropy": (TWO, "NumPy", lambda p, q: -(p / p.sum() * np.log2(q / q.sum())).sum()),
    "kl_divergence": (TWO, "SciPy", partial(scipy.stats.entropy, base=2)),
    "gini_impurity": (ONE, "NumPy", gini),
    "self_information": (ONE, "NumPy", lambda p: -np.log2(p)),
    "odds": (ONE, "NumPy", lambda p: p / (1 - p)),
    "logit": (ONE, "SciPy", scipy.special.logit),
    "sigmoid": (["number"], "SciPy", scipy.special.expit),
    "softmax": (["number"], "SciPy", scipy.special.softmax),
    "log_softmax": (["number"], "SciPy", scipy.special.log_softmax),
    "impurity": (["truth"], "NumPy", lambda y: gini(np.unique(y, return_counts=True)[1])),
    "split_cost": (GROUPED, "NumPy", split_cost),
    "information_gain": (
        GROUPED,
        "scikit-learn",
        lambda y, group: sklearn.metrics.mutual_info_score(y, group) / np.log(2),
    ),
}


@pytest.mark.parametrize("name", MEASURES)
def test_measure(compare, name, rows):
    inputs, peer, function = MEASURES[name]
    arguments = [columns(rows)[column] for column in inputs]
    ours, theirs = partial(getattr(information, name), *arguments), partial(function, *arguments)
    assert np.allclose(ours(), theirs())
    compare(name, rows, ours, {peer: theirs})


@cache
def trees(rows):
    """One tree in both libraries, with a leaf for about every 15 rows."""
    data = columns(rows)
    ours = tree.DecisionTreeClassifier(min_samples_leaf=10).fit(data["X"], data["truth"])
    return ours, tree.to_sklearn(ours)


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_log_proba", "apply", "decision_path", "score"]
)
def test_scoring(compare, method, rows):
    arguments = [columns(rows)[column] for column in ["X", "truth"][: 1 + (method == "score")]]
    ours, theirs = (partial(getattr(model, method), *arguments) for model in trees(rows))
    compare(method, rows, ours, {"scikit-learn": theirs})


def test_explain(compare, rows):
    (ours, theirs), X = trees(rows), columns(rows)["X"]
    paths = partial(theirs.decision_path, X)
    compare("explain", rows, partial(ours.explain, X), {"scikit-learn": paths})


def test_importances(compare, rows):
    ours, theirs = (partial(getattr, model, "feature_importances_") for model in trees(rows))
    compare("feature_importances_", rows, ours, {"scikit-learn": theirs})


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("DecisionTreeClassifier", "fit"),
        ("DecisionTreeRegressor", "fit"),
        ("ExtraTreeClassifier", "fit"),
        ("ExtraTreeRegressor", "fit"),
        ("DecisionTreeClassifier", "cost_complexity_pruning_path"),
    ],
)
def test_fitting(compare, kind, method, rows):
    X, y = map(columns(rows).get, ["X", "truth" if "Classifier" in kind else "number"])
    ours, theirs = (
        partial(getattr(getattr(module, kind)(max_depth=12), method), X, y)
        for module in (tree, sklearn.tree)
    )
    compare(f"{kind}.fit" if method == "fit" else method, rows, ours, {"scikit-learn": theirs})


def drawn(plot_tree, model):
    figure, axes = plt.subplots()
    plot_tree(model, max_depth=4, ax=axes)
    figure.savefig(io.BytesIO())
    plt.close(figure)


@pytest.mark.parametrize("name", ["export_text", "export_graphviz", "plot_tree"])
def test_export(compare, name, rows):
    ours, theirs = (
        partial(drawn, module.plot_tree, model)
        if name == "plot_tree"
        else partial(getattr(module, name), model, max_depth=1000)
        for module, model in zip((tree, sklearn.tree), trees(rows), strict=True)
    )
    compare(name, rows, ours, {"scikit-learn": theirs})


OWN_EXPORTS = {
    "export_html": lambda model: tree.export_html(model),
    "export_rules": lambda model: list(tree.export_rules(model)),
    "export_sql": lambda model: tree.export_sql(model, dialect="duckdb"),
    "prune": lambda model: model.prune(1e-4),
    "to_sklearn": tree.to_sklearn,
}


@pytest.mark.parametrize("name", OWN_EXPORTS)
def test_without_a_peer(compare, name, rows):
    compare(name, rows, partial(OWN_EXPORTS[name], trees(rows)[0]), {})


def test_from_sklearn(compare, rows):
    compare("from_sklearn", rows, partial(tree.from_sklearn, trees(rows)[1]), {})


def test_files(compare, tmp_path, rows):
    (ours, theirs), path, pickled = trees(rows), tmp_path / "model", tmp_path / "pickle"
    dump = lambda: pickled.write_bytes(pickle.dumps(theirs))  # noqa: E731
    compare("save", rows, partial(mlcore.save, ours, path), {"pickle": dump})
    load = lambda: pickle.loads(pickled.read_bytes())  # noqa: E731
    compare("load", rows, partial(mlcore.load, path), {"pickle": load})


@pytest.mark.parametrize(
    ("kind", "peer", "target"),
    [
        ("GradientDescentClassifier", partial(LogisticRegression, C=np.inf, tol=1e-6), "truth"),
        ("GradientDescentRegressor", LinearRegression, "number"),
    ],
)
def test_linear_model(compare, kind, peer, target, rows):
    X, y = columns(rows)["X"], columns(rows)[target]
    ours, theirs = getattr(linear_model, kind)(), peer()
    for method, arguments in [("fit", (X, y)), ("predict", (X,))]:
        first, second = (partial(getattr(model, method), *arguments) for model in (ours, theirs))
        compare(f"{kind}.{method}", rows, first, {"scikit-learn": second})


@pytest.mark.parametrize("name", ["predict", "predict_proba", "evaluate"])
def test_dask(compare, name, rows):
    (ours, theirs), data = trees(rows), columns(rows)
    X, y = (
        dask.array.from_array(data["X"], (250_000, -1)),
        dask.array.from_array(data["truth"], 250_000),
    )

    def by_hand():
        if name == "predict_proba":
            return X.map_blocks(
                theirs.predict_proba, dtype=float, chunks=(X.chunks[0], 2)
            ).compute()
        predicted = X.map_blocks(theirs.predict, dtype=int, drop_axis=1).compute()
        if name == "evaluate":
            sklearn.metrics.confusion_matrix(data["truth"], predicted)
        return predicted

    def computed():
        return dask.compute(getattr(mlcore.dask, name)(ours, *[X, y][: 1 + (name == "evaluate")]))

    compare(f"dask.{name}", rows, computed, {"scikit-learn": by_hand})


READ = "import pickle, pandas; X = pandas.read_csv('data.csv'); y = X.pop('y')"
LOAD = "model = pickle.load(open('pickle', 'rb'))"
COMMANDS = {
    "fit": (
        "data.csv --target y --max-depth 12 --holdout 0 -o fitted",
        f"{READ}; from sklearn.tree import DecisionTreeClassifier as Tree; "
        "pickle.dump(Tree(max_depth=12).fit(X, y), open('fitted', 'wb'))",
    ),
    "predict": (
        "model data.csv -o out.csv",
        f"{READ}; {LOAD}; pandas.Series(model.predict(X)).to_csv('out.csv', index=False)",
    ),
    "evaluate": (
        "model data.csv --target y",
        f"{READ}; {LOAD}; from sklearn.metrics import classification_report as report; "
        "print(report(y, model.predict(X)))",
    ),
    "show": (
        "model --max-depth 10",
        f"import pickle; {LOAD}; from sklearn.tree import export_text; print(export_text(model))",
    ),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_command(compare, tmp_path, command, rows):
    table = pa.table({f"x{index}": column for index, column in enumerate(columns(rows)["X"].T)})
    model = tree.DecisionTreeClassifier(max_depth=12).fit(table, columns(rows)["truth"])
    pyarrow.csv.write_csv(table.append_column("y", [columns(rows)["truth"]]), tmp_path / "data.csv")
    mlcore.save(model, tmp_path / "model")
    (tmp_path / "pickle").write_bytes(pickle.dumps(tree.to_sklearn(model)))
    options, script = COMMANDS[command]
    ours, theirs = (
        partial(run, [sys.executable, *arguments], cwd=tmp_path, check=True, capture_output=True)
        for arguments in (["-m", "mlcore", command, *options.split()], ["-c", script])
    )
    if rows == 100:
        # This writes the bytecode of the peer's imports.
        theirs()
    compare(f"mlcore {command}", rows, ours, {"scikit-learn": theirs})
    (tmp_path / "data.csv").unlink()
