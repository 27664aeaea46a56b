"""Peak extra memory, each measured in a process of its own."""

import subprocess
import sys

import numpy as np
import pytest
from workloads import generated

PROGRAM = """
import sys
from pathlib import Path
import numpy as np
from mlcore.metrics import f1_score
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor

def resident(kind):
    return int(Path("/proc/self/status").read_text().split(kind + ":")[1].split()[0]) * 1024

X, y = np.load(sys.argv[1]), np.load(sys.argv[2])
kind = DecisionTreeRegressor if y.dtype.kind == "f" else DecisionTreeClassifier
{setup}
Path("/proc/self/clear_refs").write_text("5")
before = resident("VmRSS")
{work}
print(resident("VmHWM") - before)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@pytest.fixture
def extra_megabytes(tmp_path):
    def measure(X, y, work, setup=""):
        paths = [tmp_path / "X.npy", tmp_path / "y.npy"]
        for path, array in zip(paths, [X, y], strict=True):
            np.save(path, array)
        command = [sys.executable, "-c", PROGRAM.format(setup=setup, work=work), *paths]
        return int(subprocess.run(command, capture_output=True, check=True).stdout) / 1e6

    return measure


@pytest.mark.parametrize("classes", [2, None, 10])
def test_fit(extra_megabytes, note, classes):
    data = generated(classes)
    extra, allowed = (
        extra_megabytes(data.X, data.y, "kind(max_depth=12).fit(X, y)"),
        data.X.nbytes / 1e6,
    )
    note(f"Fit {data.name}, depth 12: {extra:.0f} MB extra, for an X of {allowed:.0f} MB")
    assert extra <= allowed


def test_predict(extra_megabytes, note):
    data = generated(2)
    setup = "model = kind(max_depth=12).fit(X[:10_000], y[:10_000])"
    extra, output = extra_megabytes(data.X, data.y, "model.predict(X)", setup), data.y.nbytes / 1e6
    note(f"Predict {data.name}: {extra:.1f} MB extra, for an output of {output:.0f} MB")
    assert extra <= output * 1.25


def test_many_classes(extra_megabytes, note):
    truth, guess = np.random.default_rng(0).integers(0, 100_000, (2, 10_000_000))
    extra = extra_megabytes(truth, guess, "f1_score(X, y, average=None)")
    note(f"F1 of each of 100,000 classes, 10M labels: {extra:.0f} MB extra")
    assert extra <= 100
