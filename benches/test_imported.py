"""Scoring LightGBM's and XGBoost's models, beside those libraries and the fastest other scorers.

lleaves takes part if it is installed. It needs llvmlite 0.43, and minutes to compile a model once.
"""

import hashlib
import math
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache

import lightgbm
import mlcore
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xgboost
from conftest import against, duration
from test_batch import peak_megabytes
from workloads import generated

TRAINING_ROWS = 200_000
# The library, its trees, their leaves or depth, and the targets on 1M rows.
MODELS = [
    ("LightGBM", 100, 31, (25, 5)),
    ("LightGBM", 500, 63, (25, 5)),
    ("LightGBM", 100, 255, (15, 4)),
    ("XGBoost", 100, 6, (6, 3)),
    ("XGBoost", 500, 6, (6, 3)),
]
WITH_LIGHTGBM = """
import sys
import lightgbm, numpy as np, pyarrow as pa, pyarrow.parquet as pq
booster = lightgbm.Booster(model_file=sys.argv[1])
with pq.ParquetWriter(sys.argv[3], pa.schema({"prediction": pa.int64()})) as writer:
    for batch in pq.ParquetFile(sys.argv[2]).iter_batches(1 << 17):
        labels = booster.predict(np.column_stack(batch.columns)) > 0.5
        writer.write_table(pa.table({"prediction": labels.astype(np.int64)}))
"""


@cache
def booster_of(library, trees, size):
    X, y = generated(2).X[:TRAINING_ROWS], generated(2).y[:TRAINING_ROWS]
    if library == "LightGBM":
        params = {"objective": "binary", "num_leaves": size, "verbose": -1}
        return lightgbm.train(params, lightgbm.Dataset(X, y), trees)
    params = {"objective": "binary:logistic", "max_depth": size}
    return xgboost.train(params, xgboost.DMatrix(X, y), trees)


def other_scorers(library, booster, folder):
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    options = {"zipmap": False} if library == "LightGBM" else {}
    convert = getattr(onnxmltools, f"convert_{library.lower()}")
    graph = convert(booster, initial_types=[("X", FloatTensorType([None, 28]))], **options)
    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    scorers = {"ONNX Runtime": lambda X: session.run(["probabilities"], {"X": X})}
    with suppress(ImportError):
        import daal4py.mb

        scorers["oneDAL"] = daal4py.mb.convert_model(booster).predict_proba
    with suppress(ImportError):
        import lleaves

        if library == "LightGBM":
            text = booster.model_to_string()
            (path := folder / hashlib.sha256(text.encode()).hexdigest()).write_text(text)
            (compiled := lleaves.Model(str(path))).compile(cache=f"{path}.o")
            # Its threads cost more than they save on small batches.
            scorers["lleaves"] = lambda X: compiled.predict(X, n_jobs=1 if len(X) < 1000 else None)
    return scorers


def seconds_of(scorers, batches):
    """The best of interleaved rounds. A round scores new rows in each call, as a service does."""
    best = dict.fromkeys(scorers, math.inf)
    for _ in range(5):
        for name, score in scorers.items():
            if not 1 < best[name] < math.inf:
                # The last contender's threads may still be spinning.
                time.sleep(0.1)
                start = time.perf_counter()
                for batch in batches:
                    score(batch)
                best[name] = min(best[name], time.perf_counter() - start)
    return {name: seconds / len(batches) for name, seconds in best.items()}


def table_row(work, seconds, library, targets):
    ours, theirs = seconds.pop("mlcore"), seconds.pop(library)
    cells = [work, duration(ours), duration(theirs), against(theirs / ours, targets[0])]
    if rival := min(seconds, key=seconds.get, default=None):
        cells += [f"{rival} {duration(seconds[rival])}", against(seconds[rival] / ours, targets[1])]
    return f"| {' | '.join(cells)} |"


@pytest.mark.parametrize(("library", "trees", "size", "targets"), MODELS)
def test_arrays(request, note, library, trees, size, targets):
    booster, X = booster_of(library, trees, size), generated(2).X
    scorers = {
        "mlcore": mlcore.import_model(booster).predict_proba,
        library: booster.predict if library == "LightGBM" else booster.inplace_predict,
    } | other_scorers(library, booster, request.config.cache.mkdir("lleaves"))
    for rows, calls in [(len(X), 1), (10_000, 10), (100, 200), (1, 2000)]:
        batches = [X[call * rows : (call + 1) * rows] for call in range(calls)]
        wanted = targets if calls == 1 else (5, 2) if rows > 1 or trees == 100 else (None, None)
        work = f"{library} {trees} x {size}, {rows:,} rows"
        note(table_row(work, seconds_of(scorers, batches), library, wanted))


@pytest.mark.parametrize("name", ["adult", "flights", "letter"])
def test_frames(request, note, name):
    if not (folder := request.config.getoption("--data")):
        pytest.skip("it needs --data")
    X = pd.read_parquet(folder / f"{name}.parquet")
    y = X.pop("target")
    kind = lightgbm.LGBMRegressor if name == "flights" else lightgbm.LGBMClassifier
    theirs = kind(verbose=-1).fit(X, y)
    method = "predict" if name == "flights" else "predict_proba"
    models = {"mlcore": mlcore.import_model(theirs), "LightGBM": theirs}
    scorers = {library: getattr(model, method) for library, model in models.items()}
    seconds = seconds_of(scorers, [X.iloc[np.arange(1_000_000) % len(X)]])
    note(table_row(f"LightGBM on {name}, a frame of 1M rows", seconds, "LightGBM", [12]))


@pytest.mark.parametrize("name", ["model.txt", "model.json", "model.ubj"])
def test_importing(note, tmp_path, name):
    booster = booster_of("LightGBM", 500, 63) if "txt" in name else booster_of("XGBoost", 500, 6)
    booster.save_model(tmp_path / name)
    first = {name: lambda X: mlcore.import_model(tmp_path / name).predict(X)}
    seconds = seconds_of(first, [generated(2).X[:10_000]])[name]
    note(f"Importing {name} of 500 trees and scoring 10,000 rows: {duration(seconds)} (300 ms)")


def test_predict_command(note, tmp_path):
    model, data, output = (str(tmp_path / name) for name in ["model", "data", "out.parquet"])
    booster_of("LightGBM", 500, 63).save_model(model)
    table = pa.table({f"x{index}": column for index, column in enumerate(generated(2).X.T)})
    commands = {
        "mlcore": [sys.executable, "-m", "mlcore", "predict", model, data, "-o", output],
        "LightGBM": [sys.executable, "-c", WITH_LIGHTGBM, model, data, output],
    }
    for millions in [2, 20]:
        with pq.ParquetWriter(data, table.schema) as writer:
            for _ in range(millions):
                writer.write_table(table)
        note(f"`mlcore predict`, {millions}M rows: {peak_megabytes(commands['mlcore']):.0f} MB")
    runs = {
        name: lambda _, line=line: subprocess.check_call(line) for name, line in commands.items()
    }
    note(table_row("`mlcore predict`, 20M rows", seconds_of(runs, [None]), "LightGBM", [10]))
    (tmp_path / "data").unlink()
