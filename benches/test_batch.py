"""Whole processes that score Parquet files, and the size of model files."""

import os
import pickle
import subprocess
import sys
import time
from types import SimpleNamespace

import mlcore
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sklearn.tree
from workloads import generated

SIZES = {"20M": 20_000_000, "2M": 2_000_000, "100": 100}
WITH_PANDAS = """
import pickle, sys
import pandas as pd
model = pickle.load(open(sys.argv[1], "rb"))
pd.DataFrame({"prediction": model.predict(pd.read_parquet(sys.argv[2]))}).to_parquet(sys.argv[3])
"""
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
ONLY_COPYING = """
import sys
import numpy as np, pyarrow as pa, pyarrow.parquet as pq
labels = pa.py_buffer(np.random.default_rng(0).integers(0, 2, 1 << 17))
schema = pa.schema({"prediction": pa.int64()})
with pq.ParquetWriter(sys.argv[3], schema) as writer:
    for batch in pq.ParquetFile(sys.argv[2]).iter_batches(1 << 17, columns=sys.argv[1].split()):
        column = pa.Array.from_buffers(pa.int64(), len(batch), [None, labels])
        writer.write_batch(pa.RecordBatch.from_arrays([column], schema=schema))
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("batch"), generated(2)
    table = pa.table({f"x{index}": column for index, column in enumerate(data.X.T)})
    for name, rows in SIZES.items():
        with pq.ParquetWriter(folder / name, table.schema) as writer:
            for start in range(0, rows, len(table)):
                writer.write_table(table[: rows - start])
    model = mlcore.tree.DecisionTreeClassifier(max_depth=12).fit(table, data.y)
    mlcore.save(model, folder / "model")
    (folder / "pickle").write_bytes(pickle.dumps(mlcore.tree.to_sklearn(model)))
    used = " ".join(f"x{index}" for index in set(model.tree_.feature) if index >= 0)
    yield SimpleNamespace(folder=folder, used=used)
    for name in SIZES:
        (folder / name).unlink()


def peak_megabytes(arguments):
    """A small parent starts the job, since a child's peak counts from its parent's."""
    return int(subprocess.check_output([sys.executable, "-c", PEAK, *arguments])) / 1024


def arguments_of(contender, job, size):
    data, output = job.folder / size, job.folder / "out.parquet"
    return [
        sys.executable,
        *map(
            os.fspath,
            {
                "mlcore": ["-m", "mlcore", "predict", job.folder / "model", data, "-o", output],
                "scikit-learn": ["-c", WITH_PANDAS, job.folder / "pickle", data, output],
                "only reading and writing": ["-c", ONLY_COPYING, job.used, data, output],
            }[contender],
        ),
    ]


@pytest.mark.parametrize("contender", ["mlcore", "scikit-learn", "only reading and writing"])
@pytest.mark.parametrize(("size", "targets"), [("20M", (2, 0.77)), ("100", (3, None))])
def test_predict_command(race, job, size, targets, contender):
    arguments = arguments_of(contender, job, size)
    race(
        f"`mlcore predict`, {size} x 28",
        contender,
        lambda: subprocess.run(arguments, check=True),
        targets=targets,
        rounds=2,
    )


@pytest.mark.parametrize("size", ["2M", "20M"])
def test_predict_command_memory(job, size, note):
    note(
        f"`mlcore predict`, {size} x 28: "
        f"{peak_megabytes(arguments_of('mlcore', job, size)):.0f} MB in all (under 600)"
    )


@pytest.fixture(scope="module")
def segmented_directory(tmp_path_factory):
    """2M rows in 10,000 segments, and a model for each kind of target."""
    directory, rng = tmp_path_factory.mktemp("segments"), np.random.default_rng(0)
    X = rng.normal(size=(2_000_000, 4))
    signal = X @ [1, 0.5, 0.2, 0.1] + rng.normal(size=len(X))
    features = pa.table({f"x{index}": column for index, column in enumerate(X.T)})
    targets = {"binary": signal > 0, "multiclass": np.digitize(signal, [-1, 0, 1, 2])}
    others = {"shop": rng.integers(0, 10_000, len(X)), "weight": rng.random(len(X))}
    columns = dict(zip(features.column_names, features.columns, strict=True))
    pq.write_table(
        pa.table(columns | targets | others | {"regression": signal}), directory / "rows"
    )
    for name, y in (targets | {"regression": signal}).items():
        suffix = "Classifier" if name in targets else "Regressor"
        model = getattr(mlcore.tree, f"DecisionTree{suffix}")(max_depth=10)
        mlcore.save(model.fit(features[:200_000], y[:200_000]), directory / name)
    yield directory
    (directory / "rows").unlink()


@pytest.mark.parametrize("options", ["", "--weight weight --json"])
@pytest.mark.parametrize("target", ["binary", "multiclass", "regression"])
def test_evaluate_by_segment(segmented_directory, target, options, note):
    def time_command(arguments):
        line = f"-m mlcore evaluate {target} rows --target {target} {options} {arguments}"
        start = time.perf_counter()
        subprocess.check_output([sys.executable, *line.split()], cwd=segmented_directory)
        return time.perf_counter() - start

    overall, by_segment = np.min(
        [[time_command(""), time_command("--by shop")] for _ in range(3)], 0
    )
    note(
        f"`mlcore evaluate --by`, 2M rows in 10,000 segments, {f'{target} {options}'.strip()}: "
        f"{by_segment:.2f} s, {by_segment / overall:.1f} times as long as without (under 3)"
    )


@pytest.mark.parametrize("depth", [10, None])
@pytest.mark.parametrize("classes", [None, 2, 1000])
def test_model_size(tmp_path, classes, depth, note):
    data = generated(None)
    X, y = data.X[:20_000], data.y[:20_000]
    y = y.argsort().argsort() * classes // len(y) if classes else y
    name = "DecisionTreeClassifier" if classes else "DecisionTreeRegressor"
    mlcore.save(getattr(mlcore.tree, name)(max_depth=depth).fit(X, y), tmp_path / "model")
    ours, theirs = (
        (tmp_path / "model").stat().st_size,
        len(pickle.dumps(getattr(sklearn.tree, name)(max_depth=depth).fit(X, y))),
    )
    note(
        f"Model file, {f'{classes} classes' if classes else 'regression'}, depth {depth}: "
        f"{ours:,} bytes, {ours / theirs:.1%} of the pickle (25%)"
    )
