"""Fitting and scoring forests with default settings, with every library on all cores."""

import pickle
import subprocess
import sys
from functools import partial

import mlcore
import numpy as np
import pytest
from workloads import generated, real

MODULES = {
    "mlcore": "mlcore.ensemble",
    "scikit-learn": "sklearn.ensemble",
    "oneDAL": "sklearnex.ensemble",
}
# Each test of scoring takes the forest that the test before it has fitted.
LAST_FITTED = {}


def class_name(kind, data):
    return kind + ("Classifier" if data.classes else "Regressor")


def readable_by(contender, X):
    """oneDAL takes no missing values. Filling them in is not counted in its time."""
    return np.nan_to_num(X, nan=-1e9) if contender == "oneDAL" else X


def fitter(contender, kind, data, trees=100):
    forest = getattr(pytest.importorskip(MODULES[contender]), class_name(kind, data))
    X = readable_by(contender, data.X)
    return lambda: forest(trees, n_jobs=-1, random_state=0).fit(X, data.y)


def race_fit(race, contender, kind, data, trees, **options):
    LAST_FITTED.clear()
    LAST_FITTED[contender, kind, data.name] = race(
        f"Fit {kind}, {data.name}",
        contender,
        fitter(contender, kind, data, trees),
        quality=lambda model: data.quality(model.predict(readable_by(contender, data.X_test))),
        rounds=1 if len(data.X) > 100_000 else 2 if len(data.X) > 12_000 else 5,
        **options,
    )


def race_scoring(race, contender, kind, data, trees, **options):
    model = LAST_FITTED.pop((contender, kind, data.name), None)
    model = fitter(contender, kind, data, trees)() if model is None else model
    X = readable_by(contender, np.resize(data.X_test, (200_000, data.X.shape[1])))
    score = partial(model.predict_proba if data.classes else model.predict, X)
    race(f"Score {kind}, {data.name}", contender, score, rounds=3, **options)


@pytest.mark.parametrize("step", ["fit", "score"])
@pytest.mark.parametrize("contender", MODULES)
def test_random_forest(race, request, real_set, contender, step):
    data = real(request.config.getoption("--data"), *real_set)
    arguments = race, contender, "RandomForest", data, 100
    if step == "fit":
        race_fit(*arguments, targets=(None, 2), series=("Fit RandomForest", 10, 3))
    else:
        race_scoring(*arguments, targets=(None, None), series=("Score RandomForest", 8, 6))


@pytest.mark.parametrize("contender", MODULES)
def test_extra_trees(race, request, real_set, contender):
    data = real(request.config.getoption("--data"), *real_set)
    series = "Fit ExtraTrees", 5, 3
    race_fit(race, contender, "ExtraTrees", data, 100, targets=(None, None), series=series)


@pytest.mark.parametrize("step", ["fit", "score"])
@pytest.mark.parametrize("contender", MODULES)
def test_ten_trees_on_a_million_rows(race, contender, step):
    run, targets = (race_fit, (30, 5)) if step == "fit" else (race_scoring, (8, 6))
    run(race, contender, "RandomForest", generated(2), 10, targets=targets)


def sample():
    data = generated(2)
    return data._replace(X=data.X[:20_000], y=data.y[:20_000])


@pytest.mark.parametrize("contender", MODULES)
def test_one_row(race, contender):
    # Threads only slow the peers down on one row.
    model = fitter(contender, "RandomForest", sample())().set_params(n_jobs=1)
    row = sample().X_test[:1]
    race("Score one row, 100 trees", contender, lambda: model.predict(row), targets=(100, None))


RESIDENT = """
import ctypes, pickle, sys
from pathlib import Path
from {module} import {name} as Forest

def resident():
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])

X, y = pickle.loads(Path(sys.argv[1]).read_bytes())
before, model = resident(), Forest(n_jobs=-1).fit(X, y)
fitted = resident() - before
model.predict(X[:1000])
print(fitted, resident() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("kind", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("classes", [2, None])
def test_size(note, tmp_path, kind, classes):
    data = sample()._replace(classes=classes)
    data = data if classes else data._replace(y=data.X[:, :3].prod(axis=1))
    (path := tmp_path / "data").write_bytes(pickle.dumps((data.X, data.y)))
    programs = (
        RESIDENT.format(module=module, name=class_name(kind, data))
        for module in list(MODULES.values())[:2]
    )
    ours, theirs = (
        np.array(subprocess.check_output([sys.executable, "-c", program, path]).split(), float)
        for program in programs
    )
    mlcore.save(fitter("mlcore", kind, data, 5)(), path)
    share = path.stat().st_size / len(pickle.dumps(fitter("scikit-learn", kind, data, 5)()))
    fitted, scored = ours / theirs
    note(
        f"{class_name(kind, data)}, against scikit-learn: file {share:.0%} (20%), memory "
        f"{fitted:.0%} once fitted (50%) and {scored:.0%} once it has scored"
    )
