"""Numbers, dates and labels in text, and the formats that a model remembers."""

import json
import pickle
import re
from decimal import Decimal
from pathlib import Path

import mlcore
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import error_of, run, scores, write
from mlcore import _core
from mlcore.tree import DecisionTreeRegressor

pytestmark = pytest.mark.usefixtures("workspace")


def save_column(path, values, separator=","):
    """Each row's target is its number, so a prediction says which training value is nearest."""
    pd.DataFrame({"x": values, "y": range(len(values))}).to_csv(path, index=False, sep=separator)


def fit(values, options="", separator=","):
    save_column("train.csv", values, separator)
    run(f"fit train.csv --target y --task regression --ccp-alpha 0 -o model {options}")


def nearest(values, options="", separator=","):
    save_column("a.csv", values, separator)
    return scores(f"model a.csv {options}")[0]["prediction"].tolist()


def refusal(values, options="", separator=","):
    save_column("a.csv", values, separator)
    return error_of(f"predict model a.csv -o out.csv {options}")


def test_floats_are_parsed_exactly():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=50_000) * 10.0 ** rng.integers(-6, 12, 50_000)
    texts = [f"{number:.{place % 23}f}" for place, number in enumerate(numbers)] + ["1e-3", "-inf"]
    # These lie almost halfway between two floats.
    texts += [f"{2**20 + Decimal(odd) / 2**33:.12f}" for odd in range(1, 999, 2)] + list(
        map(repr, numbers.tolist())
    )
    column = pa.chunked_array([texts[:7], [None], texts[7:]])[1:]
    expected = [float(text or "nan") for text in column.to_pylist()]
    np.testing.assert_array_equal(_core.ArrowColumn(column).parse_floats(False), expected)
    assert _core.ArrowColumn(column).parse_floats(True) is None


@pytest.mark.parametrize(
    ("form", "option"),
    [
        ("%m/%d/%Y %I:%M %p", ""),
        ("%d.%m.%y %H:%M:%S.%f", ""),
        ("%b %d, %Y, %I:%M:%S%p", ""),
        ("%d/%m/%Y %H:%M +0000", ""),
        ("%d %b %y %H:%M", ""),
        ("%Y-%m-%d %H:%M:%S UTC", ""),
        ("%d/%m/%Y %H:%M", "--date-format '%d/%m/%Y %H:%M'"),
        ("%Y%m%d%H%M", "--date-format %Y%m%d%H%M"),
        ("%Y-%d-%m %H:%M", "--date-format %Y-%d-%m"),
    ],
)
def test_times_are_read_to_the_minute(form, option):
    minutes = np.random.default_rng(0).integers(0, 10**6, 90)
    times = pd.Timestamp("2023-01-20") + pd.to_timedelta([0, *minutes, *(minutes + 1)], "min")
    mlcore.save(DecisionTreeRegressor().fit(pd.DataFrame({"x": times}), range(181)), "model")
    assert nearest(times.strftime(form), option) == list(range(181))


def test_an_offset_turns_a_time_into_utc():
    fit(["2024-01-31 09:00", "2024-01-31 09:01", "2024-01-31 09:02"])
    assert nearest(["31/01/2024 14:31 +05:30", "31/01/2024 5:31 AM -0330"]) == [1, 1]


def test_the_date_format_of_training_is_the_default():
    fit(["25/01/2024", "07/05/2024", "05/07/2024"])
    assert nearest(["05/07/2024"]) == nearest(["2024-07-05"]) == [2]
    assert nearest(["05/07/2024"], "--date-format %m/%d/%Y") == [1]
    assert nearest(["05/07/2024", "01/25/2024", "01/26/2024"]) == [1, 0, 0]
    assert "line 4: column 'x'" in refusal(["05/07/2024", "05/07/2024", "01/25/2024"])
    assert "line 301: column 'x'" in refusal(["05/07/2024"] * 299 + ["01/25/2024"])
    mlcore.save(pickle.loads(pickle.dumps(mlcore.load("model"))).prune(0), "model")
    assert nearest(["05/07/2024"]) == [2]


@pytest.mark.parametrize("stray", ["45321", "30/02/2024", "25/01/2024 24:61"])
def test_what_is_no_date_is_refused(stray):
    fit(["25/01/2024", "07/05/2024"])
    assert f"line 3: column 'x' should hold dates, but has '{stray}'" in refusal([None, stray])


def test_a_two_digit_year_falls_nearest_the_training_dates():
    fit(["25/03/72", "23/11/99"])
    assert nearest(["21/05/55", "21/05/05"]) == [0, 1]
    assert nearest(["21/05/55"], "--earliest-year 2000") == [1]
    save_column("a.csv", ["21/05/55", "23/11/99"])
    assert "1955 or 2055: see --earliest-year" in error_of("fit a.csv --target y -o model")
    fit(["21/05/55", "23/11/99"], "--earliest-year 1910")
    assert nearest(["21/05/12", "21/05/09"]) == [0, 1]


def test_a_two_digit_year_may_come_first():
    days = pd.date_range("2024-01-01", periods=90).strftime("%y/%m/%d")
    save_column("a.csv", days)
    assert "first or last: see --date-format" in error_of("fit a.csv --target y -o model")
    fit(days, "--date-format %y/%m/%d")
    assert nearest(["2024-01-03", "24/01/05"]) == [2, 4]


def test_the_decimal_mark_of_training_is_the_default():
    fit(["1", "1,500", "2,500,000"])
    assert nearest(["1,500"]) == [1]
    assert nearest(["1,500"], "--decimal ,") == nearest(["1,500", "1,25", "1,5"])[:1] == [0]
    assert "has '1,25', but the decimal mark" in refusal(["1,500", "1,25"])
    assert "fraction or a thousand" in refusal(["1.500"], separator=";")
    fit(["1,5", "1.500"], separator=";")
    assert nearest(["1.500"], separator=";") == [1]
    assert nearest(["1.500"]) == [0]
    write("a.csv", "x\n1.500\n")
    assert scores("model a.csv")[0]["prediction"].tolist() == [1]
    fit(["1,5", "1.500"], separator="\t")
    assert nearest(["1.500"]) == [0]


@pytest.mark.parametrize(
    ("fitted", "usual", "other", "option"),
    [
        (["25/01/2024", "07/05/2024"], "05/07/2024", "01/25/2024", "--date-format"),
        (["1.5", "2,000"], "1,500", "1,5", "--decimal"),
    ],
)
def test_one_file_does_not_change_how_another_is_read(fitted, usual, other, option):
    fit(fitted)
    save_column("a.csv", [usual])
    save_column("b.csv", [other])
    assert re.search(f"b.csv, line 2.*{option}", error_of("predict model a.csv b.csv -o out.csv"))


def test_a_given_date_format_marks_a_column_as_dates():
    fit(["01Jan2024", "05Mar2024"], "--date-format %d%b%Y")
    assert nearest(["02Jan2024", "01Mar2024"]) == [0, 1]


def test_a_decimal_mark_never_changes_midway():
    fit(["1.5", "2500"])
    values = ["2.500"] * 299 + ["12,5"]
    assert "line 301: column 'x' has '12,5', but the decimal mark was taken as '.'" in refusal(
        values
    )
    assert nearest(values, "--decimal ,") == [1] * 299 + [0]


def test_markers_of_missing_values_stay_with_the_model():
    fit(["-5", "5", "-999"], "--na -999")
    assert nearest(["-999", "-999.0", "-998", None]) == [2, 2, 0, 2]
    pq.write_table(pa.table({"x": [-999, -998]}), "a.parquet")
    assert scores("model a.parquet")[0]["prediction"].tolist() == [2, 0]


def test_a_marker_applies_to_a_parquet_dictionary():
    jobs = pd.Categorical(["low", "?", "high"], ["low", "?", "high"], ordered=True)
    pd.DataFrame({"x": jobs, "y": range(3)}).to_parquet("a.parquet")
    assert "Ordered categories: x" in run("fit a.parquet --target y --na ? -o model").stdout
    assert nearest([None, "low"]) == [1, 0]


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["$1,200.00", "($5.00)", "-$1", "0"], [1200, -5, -1, 0]),
        (["3.5%", "120 %", "0"], [0.035, 1.2, 0]),
        (["1.200,50 €", "3,5 €"], [1200.5, 3.5]),
    ],
)
def test_amounts_are_read_under_numeric(texts, numbers):
    save_column("a.csv", texts)
    assert "--numeric" in error_of("fit a.csv --target y -o model")
    fit(texts, "--numeric x")
    midpoints = np.convolve(sorted(numbers), [0.5, 0.5], "valid")
    tree = mlcore.load("model").tree_
    np.testing.assert_allclose(sorted(tree.threshold[tree.feature == 0]), midpoints, rtol=1e-6)
    assert nearest(texts) == list(range(len(texts)))
    assert "has '£3'" in refusal(["£3"])


def test_a_few_grades_are_categories_even_if_most_are_numbers():
    fit(["0", "1", "1", "2-10"] * 5)
    assert mlcore.load("model").tree_.categories[0] == ("0", "1", "2-10")


def test_a_bare_number_among_percentages_is_refused():
    fit(["3.5%", "50%"], "--numeric x")
    assert "a percentage or a fraction" in refusal(["3.5"])


@pytest.mark.skipif(pa.__version__ < "21", reason="cannot write string views")
def test_parquet_string_views_are_text():
    jobs = pa.array(["cook", "vet"], pa.string_view())
    pq.write_table(pa.table({"x": jobs, "y": jobs}), "a.parquet")
    run("fit a.parquet --target y -o model")
    assert run("predict model a.parquet --keep x -o -").stdout.split()[2] == '"vet","vet"'


def test_rows_without_a_label_are_left_out_and_counted():
    write("r.csv", '"x","y"\n1,"a"\n2,NA\n3,"b"\n4,\n')
    for line in ("fit r.csv --target y -o model", "evaluate model r.csv --target y --json"):
        result = run(line)
        assert result.stderr.startswith("Skipped 2 rows where 'y' is empty")
        assert "r.csv, line 3" in result.stderr
    assert json.loads(result.stdout)["labels"] == ["a", "b"]


@pytest.mark.parametrize(
    "text", ["x,y\n1,EU\n2,NA\n", '"x","y"\n"1",EU\n"2",NA\n', '"x","y"\n1,"EU"\n2,"NA"\n']
)
def test_na_may_be_a_class(text):
    write("a.csv", text)
    assert "'NA' is read as a class" in run("fit a.csv --target y -o model").stderr
    assert json.loads(run("evaluate model a.csv --target y --json").stdout)["rows"] == 2


def test_labels_that_the_model_lacks_altogether_are_an_error():
    write("a.csv", "x,y\n1,low\n2,high\n")
    run("fit a.csv --target y -o model")
    write("a.csv", "x,y\n1,low.\n2,high.\n")
    assert "No label is one of the model's" in error_of("evaluate model a.csv --target y")


def test_a_near_miss_of_a_category_gets_a_warning():
    fit(["cook", "vet"])
    save_column("a.csv", ["cook", "vet", "cook."])
    warning = "In column 'x', 'cook.' is not read as 'cook'"
    assert warning in scores("model a.csv")[1]
    assert warning in run("fit a.csv --target y -o model").stderr
    write("a.csv", "x,y\n1,>50K\n2,>50K\n3,>50K.\n")
    assert "'>50K.' is not read as '>50K'" in run("fit a.csv --target y -o model").stderr


def test_a_stored_model_keeps_its_formats():
    write("a.csv", "day;price;job\n05/07/2024;1.500 €;?\n")
    Path("model").write_bytes((Path(__file__).parent / "stored/format_3.mlcore").read_bytes())
    expected = mlcore.load("model").explain(
        pd.DataFrame({"day": [pd.Timestamp("2024-07-05")], "price": 1500, "job": None})
    )
    assert scores("model a.csv --explain")[0]["rule"].tolist() == np.asarray(expected).tolist()
