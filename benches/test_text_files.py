"""Whole processes that score text files. The two sides of each ratio take turns."""

import pickle
import subprocess
import sys
import time

import mlcore
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest
from workloads import generated

READ = (
    "import pickle, pandas; model = pickle.load(open('pickle', 'rb')); "
    "X = pandas.read_csv('data.csv'); y = X.pop('y')"
)
WITH_PANDAS = {
    "predict model data.csv -o out.csv": (
        "pandas.Series(model.predict(X)).to_csv('out.csv', index=False)"
    ),
    "evaluate model data.csv --target y": (
        "from sklearn.metrics import classification_report as report; "
        "print(report(y, model.predict(X)))"
    ),
}


@pytest.fixture(scope="module", params=["float32", "float64"])
def folder(tmp_path_factory, request):
    """Numbers are written in full, which for float64 is about 17 digits."""
    folder, data = tmp_path_factory.mktemp(request.param, numbered=False), generated(2)
    X = data.X.astype(request.param)
    table = pa.table({f"x{index}": column for index, column in enumerate(X.T)})
    model = mlcore.tree.DecisionTreeClassifier(max_depth=12).fit(table, data.y)
    mlcore.save(model, folder / "model")
    (folder / "pickle").write_bytes(pickle.dumps(mlcore.tree.to_sklearn(model)))
    pyarrow.csv.write_csv(table.append_column("y", [data.y]), folder / "data.csv")
    yield folder
    (folder / "data.csv").unlink()


def command(line):
    return ["-m", "mlcore", *line.split()]


def best_times(folder, *jobs):
    def seconds(arguments):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start

    return np.min([list(map(seconds, jobs)) for _ in range(7)], axis=0)


@pytest.mark.parametrize("line", WITH_PANDAS)
def test_large_file(folder, line, note):
    ours, theirs = best_times(folder, command(line), ["-c", f"{READ}; {WITH_PANDAS[line]}"])
    note(
        f"`mlcore {line.split()[0]}`, a CSV of 1M x 28 {folder.name}: {ours:.2f} s, against "
        f"{theirs:.2f} s for pandas with scikit-learn: {theirs / ours:.2f}x (2.5x)"
    )


@pytest.mark.parametrize("rows", [50, 500])
def test_many_files(folder, rows, note):
    with (folder / "data.csv").open() as file:
        header, *lines = (next(file) for _ in range(200 * rows + 1))
    (folder / "one.csv").write_text("".join([header, *lines]))
    (folder / "many").mkdir(exist_ok=True)
    for part in range(200):
        text = "".join([header, *lines[part * rows : (part + 1) * rows]])
        (folder / f"many/{part}.csv").write_text(text)
    jobs = (command(f"predict model {data} -o out.csv") for data in ("many", "one.csv"))
    many, one = best_times(folder, *jobs)
    note(
        f"`mlcore predict`, 200 files of {rows} {folder.name} rows: {many:.2f} s, against "
        f"{one:.2f} s for one file: {many / one:.2f}x as long (2x at most)"
    )


def test_timestamps(tmp_path, note):
    minutes = np.random.default_rng(0).integers(0, 1500 * 24 * 60, 200_000)
    frame = pd.DataFrame({"time": pd.Timestamp("2020") + pd.to_timedelta(minutes, "min")})
    model = mlcore.tree.DecisionTreeRegressor(max_depth=8).fit(frame, minutes)
    mlcore.save(model, tmp_path / "model")
    frame.to_csv(tmp_path / "iso.csv", index=False)
    texts = (
        frame["time"].dt.strftime("%m/%d/%Y %I:%M %p").str.replace(r"(^|[/ ])0", r"\1", regex=True)
    )
    texts.to_csv(tmp_path / "us.csv", index=False)
    jobs = (command(f"predict model {name}.csv -o out.csv") for name in ("us", "iso"))
    american, iso = best_times(tmp_path, *jobs)
    note(
        f"`mlcore predict`, 200,000 times such as {texts[0]}: {american:.2f} s, against "
        f"{iso:.2f} s for ISO: {american / iso:.2f}x as long (3x at most)"
    )
