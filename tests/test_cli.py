"""The command line, on files as people save them."""

import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import command_line
import duckdb
import mlcore
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import error_of, write
from datasets import every_type
from mlcore.tree import DecisionTreeRegressor
from numpy.testing import assert_array_equal
from sklearn import metrics

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "code": rng.choice(["007", "7", "010"], 200),
        "price": rng.integers(1, 300_000, 200) / 100,
        "land": rng.choice(["NA", "DE", "FR"], 200),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, 200), "D"),
        "member": rng.random(200) < 0.5,
        "label": rng.choice(["yes", "no"], 200),
    }
)
FRAME.loc[::9, "price"] = np.nan
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")


@pytest.fixture(autouse=True)
def model(workspace):
    write("data.csv", CLEAN)
    run("fit data.csv --target label -o model --ccp-alpha 0")


def run(line):
    return command_line.run(line).stdout


def test_fit_says_what_it_chose():
    said = run(
        "fit data.csv --target LABEL --drop member --max-depth 2 -o small "
        """--class-weight '{"no":2}'"""
    )
    for line in [
        "Task: classification",
        "Categories: code, land",
        "Numbers: price",
        "Dates: day",
        "Held out: accuracy",
    ]:
        assert line in said
    model = mlcore.load("small")
    assert (model.get_depth(), model.class_weight, model.tree_.n_node_samples[0]) == (
        2,
        {"no": 2},
        200,
    )
    assert dict(mlcore.load("model").tree_.categories) == {
        0: ("007", "010", "7"),
        2: ("DE", "FR", "NA"),
    }


def test_predict_matches_the_library():
    run("predict model data.csv -o out.parquet --proba --keep code --explain")
    out, model = pd.read_parquet("out.parquet"), mlcore.load("model")
    assert list(out) == ["code", "prediction", "probability_no", "probability_yes", "rule"]
    assert_array_equal(out[["code", "prediction"]], FRAME[["code", "label"]])
    assert_array_equal(out.iloc[:, 2:4], model.predict_proba(FRAME))
    assert_array_equal(out["rule"], np.asarray(model.explain(FRAME)))


VARIANTS = {
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "european": FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "american": FRAME.to_csv(
        index=False, float_format="{:,.2f}".format, date_format="%m/%d/%Y", na_rep="N/A"
    ),
    "spreadsheet": f"\ufeffSales report\n\n{CLEAN},,,,,\n\n".replace("\n", "\r\n"),
    "padded_title": "Sales report,,,,,\n,,,,,\n" + CLEAN,
    "shouting": CLEAN.replace(",DE,", ",De,", 1).replace(",yes\n", ",YES\n", 1),
    "spaces": CLEAN.replace(",", ", "),
    "spaces_and_quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "numbered": FRAME.to_csv(),
    "r_table": FRAME.to_csv(index_label=False, sep=" ", quoting=csv.QUOTE_NONNUMERIC),
    "r_csv": FRAME.to_csv(index_label=False),
    "trailing_separators": CLEAN.replace("\n", ",\n").replace("label,", "label"),
    "pipes": "sep=|\n" + CLEAN.replace(",", "|"),
    "export_details": "Exported,2024-05-01\nBy,Finance\n\n" + CLEAN,
    "mixed_line_ends": CLEAN.replace("yes\n", "yes\r\n").replace("no\n", "no\r", 30),
    "lines_of_spaces": CLEAN.replace("yes\n", "yes\n  \n") + " \t",
    "two_files_joined": CLEAN.replace("no\n", "no\n" + CLEAN.split("\n")[0] + "\n", 1),
    "wrapped_heading": CLEAN.replace("price", '"price\n"'),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_same_model_and_scores(variant):
    write("other.csv", VARIANTS[variant])
    run("fit other.csv --target label -o other --ccp-alpha 0")
    assert run("show other --format rules") == run("show model --format rules")
    assert run("predict other other.csv -o -") == run("predict model data.csv -o -")
    assert run("predict model other.csv -o -") == run("predict model data.csv -o -")


def test_decimal_commas_may_outnumber_the_separators():
    Path("other.csv").write_text("x;y\n1,5;2,5\n2,5;1,25\n")
    run("fit other.csv --target y -o other")
    assert run("predict other other.csv -o -").split() == ['"prediction"', "2.5", "1.25"]


def test_letter_case_and_column_order_do_not_matter_when_scoring():
    write("other.csv", FRAME.iloc[:, ::-1].to_csv(index=False).swapcase())
    assert json.loads(run("evaluate model other.csv --target label --json"))["accuracy"] == 1


@pytest.mark.parametrize(
    ("values", "cause", "option"),
    [
        (
            ["1", "2", "3 kg", "4"],
            "'x' should hold numbers, but has '3 kg'.*--na",
            "--categorical x",
        ),
        (["5%", "6%", "7%", "8%"], "'x' should hold numbers, but has '5%'", "--categorical x"),
        (["1,234", "2,500", "3,000", "4"], "'x' has '1,234'.*--decimal", "--decimal ,"),
        (
            ["01/02/2024", "03/04/2024"] * 2,
            "'x' has '01/02/2024'.*--date-format",
            "--date-format %d/%m/%Y",
        ),
        (
            ["2024-01-01", "2024-01-02", "2024-01-03", "soon"],
            "'x' should hold dates, but has 'soon'",
            "--na soon",
        ),
    ],
)
def test_a_doubtful_column_is_named_with_the_option_that_settles_it(values, cause, option):
    pd.DataFrame({"x": values, "y": [0, 1, 0, 1]}).to_csv("other.csv", index=False, sep=";")
    assert pd.Series(error_of("fit other.csv --target y -o other")).str.contains(cause).all()
    run(f"fit other.csv --target y -o other {option}")


def test_folders_and_globs_keep_their_order():
    table, y = every_type(300), rng.normal(1e9, 1, 300)
    Path("parts").mkdir()
    Path("parts/_SUCCESS.txt").touch()
    for part, rows in [(2, slice(0, 100)), (3, slice(0, 0)), (10, slice(100, 300))]:
        pq.write_table(table.append_column("y", [y])[rows], f"parts/part-{part}.parquet")
    assert "regression" in run("fit parts --target y -o other --min-samples-leaf 5")
    run("predict other parts/*.parquet -o out.parquet --keep y")
    out = pd.read_parquet("out.parquet")
    assert_array_equal(
        out,
        np.column_stack(
            [y, DecisionTreeRegressor(min_samples_leaf=5).fit(table, y).predict(table)]
        ),
    )
    quality = json.loads(run("evaluate other parts --target y --json"))
    assert quality["r2"] == pytest.approx(metrics.r2_score(y, out["prediction"]))
    assert quality["mae"] == pytest.approx(metrics.mean_absolute_error(y, out["prediction"]))


def test_evaluate_reports_as_scikit_learn_does():
    run("fit data.csv --target label -o small --max-depth 2")
    predicted = mlcore.load("small").predict(FRAME)
    assert metrics.classification_report(FRAME["label"], predicted, digits=3) in run(
        "evaluate small data.csv --target label"
    )
    matrix = json.loads(run("evaluate small data.csv --target label --json"))["matrix"]
    assert matrix == metrics.confusion_matrix(FRAME["label"], predicted).tolist()


def test_show_prints_every_format():
    for form, start in [
        ("text", "|---"),
        ("rules", "if "),
        ("dot", "digraph"),
        ("html", "<!doctype"),
    ]:
        assert run(f"show model --format {form}").startswith(start)
    scored = (
        duckdb.connect().execute(f"SELECT {run('show model --format sql')} FROM FRAME").fetchall()
    )
    assert [label for (label,) in scored] == FRAME["label"].tolist()


def test_text_does_not_become_a_formula():
    FRAME[:3].assign(note=["=1+1", "-1.5", "@a"]).to_csv("other.csv", index=False)
    for option, expected in [
        ("", ["'=1+1", "-1.5", "'@a"]),
        ("--raw-text", ["=1+1", "-1.5", "@a"]),
    ]:
        run(f"predict model other.csv -o out.csv --keep note {option}")
        assert pd.read_csv("out.csv")["note"].tolist() == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict model data.csv -o ./data.csv", "also an input"),
        ("fit . --target label -o data.csv", "also an input"),
        ("show model -o model", "also an input"),
        ("predict model absent*.csv -o out.csv", "matches no"),
        ("predict data.csv data.csv -o out.csv", "not an mlcore model"),
        ("predict model data.csv -o out.xlsx", "must end in"),
        ("predict model data.csv -o nowhere/out.csv", "nowhere/out.csv"),
        ("predict model data.csv -o out.csv --keep nothing", "no column 'nothing'"),
        ("predict model late.bad -o out.csv", "line 202: column 'price' should hold numbers"),
        ("predict model twice.bad -o out.csv", "2 columns named 'code'"),
        (
            "predict model ragged.bad -o out.csv",
            "ragged.bad: line 202 has 2 fields, but line 1 has 6",
        ),
        ("predict model long.bad -o out.csv", "long.bad: line 2 has 7 fields"),
        ("fit data.csv --target label --weight price -o out.csv", "'price' is missing"),
        ("predict model s3://bucket/x -o out.csv", "only local files"),
        ("predict model data.csv -o out.csv --encoding hex", "not one of Python's text encodings"),
        ("predict model . -o out.csv", "inside DATA"),
        ("predict model *.csv -o out.csv", "inside DATA"),
        ("predict model **/*.csv -o out.csv", "inside DATA"),
        ("fit data.csv --target label -o out.csv --max-depth deep", "max_depth"),
        ("fit data.csv -o out.csv", "--target"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_nothing(line, cause):
    write("late.bad", CLEAN + "7,free,DE,2024-01-01,True,no\n")
    write("twice.bad", CLEAN.replace("label", "code"))
    write("long.bad", CLEAN.replace("label\n", "label\n7,1,5,DE,2024-01-01,True,no\n"))
    write("ragged.bad", CLEAN + "7,1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in error_of(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and limits")
@pytest.mark.parametrize("mishap", [signal.SIGINT, signal.SIGTERM, "full disk"])
def test_an_unfinished_output_is_removed(mishap):
    pq.write_table(pa.concat_tables([pa.table(FRAME)] * 200), "big.parquet")
    Path("out.csv").write_text("old")
    before, limit = set(Path().iterdir()), "ulimit -f 100;" * (mishap == "full disk")
    files = "big.parquet " * 2000
    line = f"{limit} exec '{sys.executable}' -m mlcore predict model {files} -o out.csv"
    with subprocess.Popen(
        line,
        shell=True,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while (
            not limit
            and process.poll() is None
            and not any(path.stat().st_size for path in Path().glob(".*.part"))
        ):
            time.sleep(0.01)
        if not limit:
            process.send_signal(mishap)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert (set(Path().iterdir()), Path("out.csv").read_text()) == (before, "old")


BLOCKED_READER = """
import os, signal, threading, time
from mlcore import __main__
from mlcore.cli._sources import Data

def read_forever(*_):
    time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait()
    yield

Data._read_all = read_forever
signal.signal(signal.SIGINT, signal.default_int_handler)
__main__.main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_interrupt_does_not_wait_for_a_blocked_reader_thread():
    pq.write_table(pa.table(FRAME), "rows.parquet")
    paths = set(Path().iterdir())
    arguments = [sys.executable, "-c", BLOCKED_READER, "predict", "model", "rows.parquet"]
    process = subprocess.run([*arguments, "-o", "out.csv"], capture_output=True, timeout=60)
    assert process.returncode != 0
    assert b"Traceback" not in process.stderr
    assert set(Path().iterdir()) == paths


def test_partitions_are_columns_and_a_saved_index_is_not():
    frame = pd.DataFrame(
        {"year": [2023, 2024] * 4, "x": 0, "y": ["1st", "2nd"] * 4}, index=[0, 9, 1, 8, 2, 7, 3, 6]
    )
    frame.to_parquet("parts", partition_cols=["year"])
    run("fit parts --target y --task classification -o other")
    assert mlcore.load("other").feature_names_in_.tolist() == ["x", "year"]
    assert run("predict other parts --keep year -o -").split()[1::4] == ['2023,"1st"', '2024,"2nd"']


def test_a_lone_column_keeps_its_missing_values():
    frame = pd.DataFrame({"x": [1, np.nan, 3], "y": [1.5, 2.5, 3.5]})
    frame.to_csv("other.csv")
    run("fit other.csv --target y -o other")
    for index in (True, False):
        frame[["x"]].to_csv("other.csv", index=index)
        assert run("predict other other.csv -o -").split()[1:] == ["1.5", "2.5", "3.5"]


def test_an_ignored_column_gets_one_line_of_warning():
    FRAME.assign(price=np.arange(200) / 8).to_csv("other.csv", index=False)
    line = "fit other.csv --target label -o other --categorical price"
    (warning,) = command_line.run(line).stderr.splitlines()
    assert warning.startswith("Warning: Column 'price' of X is ignored")
