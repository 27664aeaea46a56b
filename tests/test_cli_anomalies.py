"""Rows and values that are not what their column holds: extra headers, errors and dotted codes."""

import json

import mlcore
import numpy as np
import pytest
from command_line import error_of, invoke, run, scores, write

pytestmark = pytest.mark.usefixtures("workspace")

ANSWERS = [f"{row},{['Often', 'Never'][row % 2]},{['Yes', 'No'][row % 2]}\n" for row in range(30)]


def write_survey(path, extra_row="", index=0):
    write(path, "".join(["id,visits,y\n", *ANSWERS[:index], extra_row, *ANSWERS[index:]]))


def test_second_header_is_named_by_every_command():
    write_survey("clean.csv")
    write_survey("survey.csv", ",Response,Response\n")
    assert not run("fit clean.csv --target y -o model").stderr
    for line in [
        "fit survey.csv --target y -o other",
        "predict model survey.csv -o out.csv",
        "evaluate model survey.csv --target y",
    ]:
        assert "survey.csv, line 2 ('Response') looks like a second header" in run(line).stderr
        assert "looks like" not in run(f"{line} --header-rows 1").stderr
        skipped = run(f"{line} --header-rows 2")
        assert skipped.stderr == "Skipped 1 further header row: survey.csv, line 2\n"
        assert skipped.stdout == run(line.replace("survey", "clean")).stdout


def test_row_of_units_is_named_beside_its_error():
    write_survey("survey.csv", "No.,,\n")
    assert "pass --header-rows 2" in invoke("fit survey.csv --target y -o model").stderr.lower()


def test_header_rows_apply_to_every_file():
    write_survey("data/1.csv", ",Response,Response\n")
    write_survey("data/2.csv", '\n,"Open\nended",Response\n')
    assert "from all 60 rows" in run("fit data --target y -o model --header-rows 2").stdout
    assert "--no-header" in error_of("fit data --target y -o model --header-rows 2 --no-header")


def test_class_of_one_row_is_named_and_kept():
    write_survey("clean.csv")
    write_survey("survey.csv", "98,Often,\n99,Often,Maybe\n", index=10)
    stderr = run("fit survey.csv --target y --time id -o model").stderr
    assert "survey.csv, line 13: the class 'Maybe' has only this row" in stderr
    assert mlcore.load("model").classes_.tolist() == ["Maybe", "No", "Yes"]
    run("fit clean.csv --target y -o model")
    run("predict model survey.csv --keep id --proba -o scores.csv")
    for source in ["model survey.csv", "scores.csv survey.csv --id id"]:
        stderr = run(f"evaluate {source} --target y").stderr
        assert "survey.csv, line 13: the label 'Maybe' is not one of the model's" in stderr


def fit_column(values, options=""):
    write("a.csv", "x,y\n" + "".join(f"{value},{row}\n" for row, value in enumerate(values)))
    run(f"fit a.csv --target y --task regression --ccp-alpha 0 -o model {options}")
    return mlcore.Model.load("model")


@pytest.mark.parametrize(
    "values",
    [
        ["18.00.00", "19.00.00"],
        ["09.30.00", "10.05.00", "11.45.10"],
        ["1.2.3", "1.10.0", "2.0.0"],
        ["10.0.0.1", "192.168.1.20"],
    ],
)
def test_dotted_codes_are_categories(values):
    assert fit_column(values * 3).categories == {0: tuple(sorted(values))}


def test_dotted_dates_and_numbers_keep_their_kind():
    assert fit_column(["18.01.24", "19.02.24"]).schema[0].kind == "dates"
    assert fit_column(["18.00.00", "19.00.00"], "--date-format %H.%M.%S").schema[0].kind == "dates"
    for seconds in (".00", ""):
        model = fit_column([f"31.01.1970 18.00{seconds}", f"31.01.1970 19.00{seconds}"])
        assert model.trees[0].threshold[0] == (30 * 24 + 18.5) * 3600
    assert fit_column(["1.000.000", "2.500.000"]).trees[0].threshold[0] == 1_750_000


@pytest.mark.parametrize(
    "error", ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A", "#WERT!", "#NV", "Err:502"]
)
def test_spreadsheet_errors_are_missing(error):
    fit_column([1.5, 2.5, error])
    write("b.csv", f"x,y\n,2\n{error},2\n1.5,{error}\n")
    assert scores("model b.csv")[0]["prediction"].tolist() == [2, 2, 0]
    result = json.loads(run("evaluate model b.csv --target y --json").stdout)
    assert (result["mae"], result["left_out"]) == (0, {"no_label": 1})


def test_advice_for_an_unreadable_target_works():
    values = [*np.arange(20) / 2, "12 kg", "inf"]
    write("a.csv", "x,y\n" + "".join(f"{row},{value}\n" for row, value in enumerate(values)))
    line = "fit a.csv --target y -o model --max-depth 1"
    assert error_of(line).endswith("or set --task classification\n")
    run(f"{line} --task classification")
    run(f"{line} --na '12 kg' --na inf")
    mlcore.save(mlcore.tree.DecisionTreeRegressor().fit([[0]], [0]), "model")
    line = "evaluate model a.csv --target y --na '12 kg'"
    assert "line 23: the target is infinite" in error_of(line)
    run(f"{line} --na inf")


def test_backslash_escape_after_the_head_gives_a_warning(monkeypatch):
    monkeypatch.setattr("mlcore.cli._decoding.HEAD_BYTES", 100)
    write("a.csv", "x,y\n" + '"nut",a\n' * 600 + '"5\\" pipe",b\n' * 2)
    assert "a.csv, line 602 may write a quote" in run("fit a.csv --target y -o model").stderr
    assert not run("fit a.csv --target y -o model --backslash-escapes").stderr
    assert mlcore.Model.load("model").categories == {0: ('5" pipe', "nut")}
