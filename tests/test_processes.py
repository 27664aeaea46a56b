"""Threads, forks, instruction sets and imports, most of them in a process of their own."""

import multiprocessing
import os
import platform
import re
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from datasets import make_features, make_targets
from mlcore import _core
from mlcore.tree import DecisionTreeRegressor
from numpy.testing import assert_array_equal

LEVELS = (
    ["baseline", "avx2", "avx512"] if platform.machine() in ("x86_64", "AMD64") else ["baseline"]
)
WITHOUT_SKLEARN = "import sys; sys.modules['sklearn'] = sys.modules['scipy'] = None\n"


def run(program, **environment):
    result = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | environment,
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


FINGERPRINT = (
    WITHOUT_SKLEARN
    + """
import hashlib, pickle
import numpy as np
import mlcore, mlcore.metrics as metrics
from datasets import *
from mlcore import information

rng, digest = np.random.default_rng(0), hashlib.sha256()
X = make_features(rng, 30_000, missing=0.05)
REGRESSORS = [("squared_error", None, 0), ("squared_error", None, 1)]
for criterion, classes in [("gini", 2), ("gini", 7), ("entropy", 3), ("squared_error", None)]:
    y = make_targets(rng, X, classes)
    drawn, best_first = dict(max_features=5, random_state=1), dict(max_leaf_nodes=200)
    for weights, params in [(None, dict()), (rng.random(len(X)), drawn), (None, best_first)]:
        model = make_estimator(criterion, n_jobs={n_jobs}, **params).fit(X, y, weights)
        digest.update(pickle.dumps((model.tree_, model.apply(X.astype("f4")))))
X[:, 2] = np.where(np.isnan(X[:, 2]), 0, rng.integers(0, 400, len(X)))
y = rng.poisson(np.exp(make_targets(rng, X) / 4))
for params in [
    dict(criterion="poisson", categorical_features=[2], min_samples_category=9),
    dict(criterion="absolute_error", max_depth=4),
    dict(criterion="gini", splitter="random", random_state=0),
]:
    digest.update(pickle.dumps(make_estimator(n_jobs={n_jobs}, **params).fit(X, y).tree_))
for criterion, classes, extra in [("gini", 2, 0), ("gini", 7, 1), ("gini", 7, 0), *REGRESSORS]:
    forest = make_forest(criterion, extra, n_jobs={n_jobs}, bootstrap=True, oob_score=True)
    forest.fit(X, make_targets(rng, X, classes))
    scores = [forest.model_._nodes.predict_values(rows, {n_jobs}) for rows in (X, X.astype("f4"))]
    digest.update(pickle.dumps((forest.model_, forest.oob_score_, scores)))
for kind, classes in [("HistGradientBoosting", 5), ("BoostedTrees", 2), ("BoostedTrees", None)]:
    kind = getattr(mlcore.ensemble, kind + ("Classifier" if classes else "Regressor"))
    model = kind(max_iter=6, categorical_features=[2], n_jobs={n_jobs}, random_state=0)
    model.fit(np.tile(X, 4), make_targets(rng, X, classes), rng.random(len(X)))
    digest.update(pickle.dumps((model.model_, model.validation_score_)))
boosted = mlcore.load("stored/format_5.mlcore")
digest.update(boosted.predict_proba(X[:, :2] * 9, {n_jobs}).tobytes())
for rows, background in [(X[:70], None), (X[:70], X[:9])]:
    explained = mlcore.inspection.shap_values(forest, rows, background, n_jobs={n_jobs})
    digest.update(explained.values.tobytes() + explained.base_values.tobytes())
for function in [information.entropy, information.softmax, information.logit]:
    digest.update(function(rng.random((3, 50_001))).tobytes())
truth, (score, weights) = rng.integers(0, 2, 300_000), rng.random((2, 300_000))
for name in ["log_loss", "roc_auc_score", "r2_score", "d2_pinball_score", "mean_poisson_deviance"]:
    metric = getattr(metrics, name)
    digest.update(repr(metric(truth, score, sample_weight=weights)).encode())
digest.update(metrics.confusion_matrix(truth, score > 0.5, sample_weight=weights).tobytes())
print(mlcore.SIMD_LEVEL, digest.hexdigest())
"""
)


@pytest.fixture(scope="module")
def fingerprint():
    return run(FINGERPRINT.format(n_jobs=1), OMP_NUM_THREADS="1")[1]


@pytest.mark.parametrize("level", LEVELS)
def test_the_same_bits_on_every_instruction_set(fingerprint, level):
    used, digest = run(FINGERPRINT.format(n_jobs=None), MLCORE_SIMD=level)
    assert LEVELS.index(used) <= LEVELS.index(level)
    if used != level:
        pytest.skip(f"this CPU has no {level}")
    assert digest == fingerprint


@pytest.mark.parametrize("level", LEVELS)
def test_ensembles_equal_a_naive_walk_on_every_instruction_set(level):
    (used,) = run(WITHOUT_SKLEARN + "import naive; naive.check_ensembles()", MLCORE_SIMD=level)
    if used != level:
        pytest.skip(f"this CPU has no {level}")


@pytest.mark.parametrize("n_jobs", [2, 64, -1])
def test_the_same_bits_for_any_n_jobs(fingerprint, n_jobs):
    assert run(FINGERPRINT.format(n_jobs=n_jobs))[1] == fingerprint


def test_an_unknown_instruction_set_is_named():
    with pytest.raises(AssertionError, match="MLCORE_SIMD must be one of"):
        run("import mlcore", MLCORE_SIMD="fastest")


def test_no_seed_is_reproducible_unless_features_are_drawn():
    rng = np.random.default_rng(0)
    X = make_features(rng, 500)
    y = make_targets(rng, X)
    for max_features, is_same in [(None, True), (3, False)]:
        first, second = (
            DecisionTreeRegressor(max_features=max_features).fit(X, y).tree_ for _ in range(2)
        )
        assert np.array_equal(first.feature, second.feature) == is_same


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.parametrize("kind", ["tree.DecisionTreeRegressor", "ensemble.ExtraTreesRegressor"])
def test_a_forked_child_fits_and_predicts(kind):
    program = (
        WITHOUT_SKLEARN
        + """
import os, signal
import numpy as np
import mlcore

X = np.random.default_rng(0).random((50_000, 5))
y = X[:, 0] > 0.5
score = lambda: mlcore.KIND(n_jobs=2).fit(X, y).score(X, y)
score()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(0 if score() == 1 else 1)
print(os.wait()[1])
"""
    )
    assert run(program.replace("KIND", kind)) == ["0"]


def test_the_gil_is_released_while_fitting(monkeypatch):
    X = np.random.default_rng(0).random((100_000, 5))
    fit, started, order = _core.fit, threading.Event(), []

    def watched_fit(*arguments):
        started.set()
        nodes = fit(*arguments)
        order.append("fitted")
        return nodes

    monkeypatch.setattr(_core, "fit", watched_fit)
    other = threading.Thread(target=lambda: order.append(started.wait() and "other thread"))
    interval = sys.getswitchinterval()
    # Now only a thread that lets go of the GIL gives another its turn.
    sys.setswitchinterval(1000)
    try:
        other.start()
        DecisionTreeRegressor(n_jobs=1).fit(X, X[:, 0])
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert order == ["other thread", "fitted"]


def test_threads_share_a_model():
    X = np.random.default_rng(0).random((40_000, 3))
    model = DecisionTreeRegressor().fit(X, X[:, 0])
    with ThreadPoolExecutor(4) as pool:
        for predicted in pool.map(model.predict, [X] * 8):
            assert_array_equal(predicted, X[:, 0])


def test_estimators_work_without_sklearn():
    program = (
        WITHOUT_SKLEARN
        + """
import pickle
from mlcore.tree import DecisionTreeClassifier

model = DecisionTreeClassifier().set_params(max_depth=1).fit([[0], [1]], ["a", "b"])
print(pickle.loads(pickle.dumps(model)), model.score([[0], [1]], ["a", "a"]))
"""
    )
    assert run(program) == ["DecisionTreeClassifier(max_depth=1)", "0.5"]


def test_metrics_and_trees_import_nothing_heavy():
    program = """
import sys
from mlcore.metrics import f1_score
from mlcore.tree import Tree

print(f1_score(["a", "b"], ["a", "b"], average="macro"))
print(*{"sklearn", "scipy", "pandas", "matplotlib"} & sys.modules.keys())
"""
    assert run(program) == ["1.0"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("kind", ["DecisionTreeRegressor", "RandomForestRegressor"])
def test_ctrl_c_stops_a_fit_and_leaves_the_estimator_as_it_was(kind):
    """The fit would take hours: alternating targets peel off one row at a time."""
    program = """
import contextlib, io, os, signal
import numpy as np
from mlcore.ensemble import RandomForestRegressor
from mlcore.tree import DecisionTreeRegressor

class Terminal(io.StringIO):
    def flush(self):
        os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
model, rows = KIND(verbose=True).fit([[0], [1]] * 30, [5, 7] * 30), np.arange(3_000_000)
try:
    with contextlib.redirect_stderr(Terminal()) as shown:
        model.fit(rows[:, None], rows % 2)
except KeyboardInterrupt:
    print(shown.getvalue().split()[0], *model.predict([[0], [1]]))
"""
    assert run(WITHOUT_SKLEARN + program.replace("KIND", kind)) == ["Fitting:", "5.0", "7.0"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_stops_boosting_and_leaves_the_estimator_as_it_was():
    program = """
import signal
import numpy as np
from mlcore.ensemble import HistGradientBoostingRegressor

X = np.random.default_rng(0).random((50_000, 9))
model = HistGradientBoostingRegressor(max_iter=2, early_stopping=False).fit(X, X[:, 0])
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    model.set_params(max_iter=10**9).fit(X, X[:, 0])
except KeyboardInterrupt:
    print(model.n_iter_)
"""
    assert run(WITHOUT_SKLEARN + program) == ["2"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("background", ["None", "X"])
def test_explaining_shows_progress_and_hears_ctrl_c(background):
    program = """
import contextlib, io, os, signal
import numpy as np
from mlcore.ensemble import ExtraTreesRegressor
from mlcore.inspection import shap_values

class Terminal(io.StringIO):
    def flush(self):
        os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((1_000_000, 4))
model = ExtraTreesRegressor(4).fit(X[:200_000], X[:200_000].sum(axis=1))
try:
    with contextlib.redirect_stderr(Terminal()) as shown:
        shap_values(model, X, BACKGROUND, verbose=True)
except KeyboardInterrupt:
    print(shown.getvalue().split()[0])
"""
    assert run(WITHOUT_SKLEARN + program.replace("BACKGROUND", background)) == ["Explaining:"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_cancels_scoring():
    """Each call would take over ten minutes."""
    program = """
import signal
import numpy as np
from mlcore import Model
from mlcore.inspection import shap_values
from mlcore.tree import DecisionTreeRegressor

rows = np.random.default_rng(0).random((5000, 2))
X = np.broadcast_to(rows[0], (100_000_000, 2))
signal.signal(signal.SIGALRM, signal.default_int_handler)
for max_depth in (3, None):
    tree = DecisionTreeRegressor(max_depth=max_depth).fit(rows, rows[:, 0]).tree_
    model = Model.mean_of([Model.mean_of([tree])] * (500 if max_depth is None else 20_000))
    for n_jobs in (1, 2):
        for job in [model.predict, lambda X, n_jobs: shap_values(model, rows, X, n_jobs=n_jobs)]:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            try:
                job(X, n_jobs)
            except KeyboardInterrupt:
                print("interrupted")
"""
    assert run(WITHOUT_SKLEARN + program) == ["interrupted"] * 8


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_a_fit_uses_fewer_threads_when_address_space_is_limited():
    program = """
import resource
from pathlib import Path
import numpy as np
from mlcore.ensemble import RandomForestRegressor

X = np.random.default_rng(0).random((10, 3))
limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + (100 << 20)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
print(RandomForestRegressor(10_000, n_jobs=2).fit(X, X[:, 0]).model_.n_trees)
"""
    assert run(program) == ["10000"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_a_job_too_large_for_memory_raises():
    program = """
import resource
import numpy as np
from mlcore.metrics import confusion_matrix
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor

resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
labels, endless = np.arange(200_000), np.broadcast_to(1.0, (2**31 - 1, 3))
model = DecisionTreeClassifier(max_depth=2).fit(labels[:, None], labels)
for job in [
    lambda: model.predict_proba(labels[:, None]),
    lambda: confusion_matrix(labels, labels),
    lambda: DecisionTreeRegressor().fit(endless, endless),
    lambda: DecisionTreeRegressor().fit(*np.broadcast_to(1.0, (2, 2**31, 1))),
    lambda: DecisionTreeClassifier().fit(labels[:, None], labels / 7),
]:
    try:
        job()
    except (MemoryError, ValueError) as error:
        print("MemoryError" if isinstance(error, MemoryError) else "ValueError")
"""
    printed = run(WITHOUT_SKLEARN + program, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="1")
    assert printed == ["MemoryError"] * 3 + ["ValueError"] * 2


def test_a_large_fit_needs_no_thread():
    """No system can give a thread so large a stack."""
    program = """
import numpy as np
from mlcore.tree import DecisionTreeRegressor

X = np.random.default_rng(0).random((200_000, 5))
for n_jobs in (1, 2):
    print(DecisionTreeRegressor(n_jobs=n_jobs).fit(X, X[:, 0]).score(X, X[:, 0]))
"""
    assert run(WITHOUT_SKLEARN + program, RUST_MIN_STACK=str(1 << 60)) == ["1.0", "1.0"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_no_job_aborts_however_little_memory_is_left():
    program = "import capped; capped.main(1_000_000, [1, 6, 16, 32, 60, 2000])"
    # A fixed threshold makes the allocator return freed memory, which would hide the cap.
    settings = {"MALLOC_MMAP_THRESHOLD_": "131072", "OMP_NUM_THREADS": "2"}
    endings = dict(line.split(":") for line in run(program, OPENBLAS_NUM_THREADS="1", **settings))
    for name, ending in endings.items():
        assert re.fullmatch("((MemoryError|done),)+done", ending), name
    assert endings["roc_auc"].startswith("MemoryError")


@pytest.mark.parametrize(
    "params", [{}, {"splitter": "random"}, {"categorical_features": [0]}], ids=str
)
@pytest.mark.filterwarnings("ignore:In column")
def test_a_thread_that_writes_to_x_spoils_at_most_the_answer(params):
    rng, is_done = np.random.default_rng(0), threading.Event()
    X, y = rng.integers(0, 300, (20_000, 3)) / 2, rng.random(20_000)

    def scribble():
        while not is_done.is_set():
            X[:] = rng.choice([np.nan, np.inf, 1.5, -7.0], len(X))[:, np.newaxis] * rng.random()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(scribble)
        try:
            checked = 0
            for _ in range(100):
                # A fit may notice the writes, and refuse. Some must get through.
                try:
                    model = DecisionTreeRegressor(max_depth=12, **params).fit(X, y)
                except ValueError:
                    continue
                assert (model.tree_.feature[model.apply(X)] < 0).all()
                if (checked := checked + 1) == 8:
                    break
            assert checked
        finally:
            is_done.set()


def test_a_spawned_worker_fits():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert (
            pool.submit(DecisionTreeRegressor().fit, [[0], [1]], [3, 4]).result().predict([[1]])
            == 4
        )


def test_the_stub_matches_the_core(tmp_path):
    settings = ["ignore_errors = True", "ignore_missing_imports = True", "follow_imports = skip"]
    (tmp_path / "mypy.ini").write_text(
        "\n".join(["[mypy]", *settings[:2], "[mypy-mlcore.*]", settings[2]])
    )
    command = [sys.executable, "-m", "mypy.stubtest", "mlcore._core", "--mypy-config-file=mypy.ini"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads through /proc")
def test_one_job_starts_no_threads():
    """Neither with n_jobs=1, nor in the workers of a search, where joblib sets OMP_NUM_THREADS."""
    program = """
from pathlib import Path
import numpy as np, pyarrow as pa
from mlcore.tree import DecisionTreeRegressor

table = pa.table(dict(word=np.arange(50_000).astype("U2")))
DecisionTreeRegressor(n_jobs={}).fit(table, np.arange(50_000)).predict(table)
print(sum("mlcore" in path.read_text() for path in Path("/proc/self/task").glob("*/comm")))
"""
    assert run(program.format(1)) == run(program.format(None), OMP_NUM_THREADS="1") == ["0"]
