"""The same rows get the same prediction through every interface."""

import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import mlcore
import mlcore.dask
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from engines import AVAILABLE, quiet_engines, score_in
from mlcore.cli import command
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = [quiet_engines, pytest.mark.filterwarnings("ignore:In column")]

WORDS = ["cook", " cook", "Cook", "pilot ", "école", "Straße", "서울", "a", "A", "İz", "x\ty", " "]
CODES = ["007", "01234", "10", "20.0", "-1", "0", "1.50", "1e3", "A7", "9" * 20]
RESPELLINGS = [
    *[str] * 3,
    *[str.upper, str.lower, str.title, str.swapcase, str.strip],
    *[" {}".format, "{}\t".format, "\N{NO-BREAK SPACE}{} ".format],
    *["0{}".format, "{}.0".format, "{}.00".format, "{}!".format],
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return CliRunner().invoke(command, line.split(), catch_exceptions=False)


def score_file(path, options=""):
    result = run(f"predict model {path} -o scores.parquet {options}")
    assert result.exit_code == 0, result.stderr
    return pd.read_parquet("scores.parquet")["prediction"].tolist()


def through_every_interface(model, frame):
    """What pandas gives, having checked that all others agree."""
    mlcore.save(model, "model")
    frame.to_csv("rows.csv", index=False)
    # Only pandas and Arrow have types for intervals and periods. All others get their text.
    is_span = frame.dtypes.map(lambda dtype: str(dtype).startswith(("interval", "period")))
    spans = {name: frame[name].map(str, "ignore") for name in frame.columns[is_span]}
    plain = pa.table(frame.assign(**spans).astype(dict.fromkeys(spans, object)))
    frame.to_parquet("rows.parquet")
    lazy = dd.from_pandas(frame, npartitions=3)
    results = {
        "categoricals": model.predict(frame.astype("category")),
        "Arrow": model.predict(pa.table(frame)),
        "polars": model.predict(pl.from_arrow(plain)),
        "Dask": mlcore.dask.predict(model, lazy).compute(scheduler="sync"),
        "CSV": score_file("rows.csv"),
        "Parquet": score_file("rows.parquet"),
        **{dialect: score_in(dialect, model, plain) for dialect in AVAILABLE},
    }
    expected = model.predict(frame).tolist()
    for name, result in results.items():
        assert list(result) == expected, name
    return expected


def draw_table(rng, vocabularies, rows, is_untidy):
    def draw(choices):
        return [choices[index] for index in rng.integers(len(choices), size=rows)]

    def texts(choices):
        respellings = draw(RESPELLINGS if is_untidy else [str])
        pairs = zip(respellings, draw(choices), strict=True)
        return [respell(text) or None for respell, text in pairs]

    frame = pd.DataFrame(
        {
            "word": texts(vocabularies[0]),
            "code": texts(vocabularies[1]),
            "number": pd.array(draw([10, 20, 30, 2**40]), "Int64"),
            "band": pd.array(draw(pd.IntervalIndex.from_breaks([0, 2.5, 10, np.inf]))),
            "month": pd.array(draw(pd.period_range("2023-11", periods=4, freq="M"))),
            "x": rng.normal(size=rows),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.1)


@pytest.mark.parametrize("seed", range(12))
def test_untidy_tables(seed):
    rng = np.random.default_rng(seed)
    vocabularies = [rng.choice(choices, 7, replace=False).tolist() for choices in (WORDS, CODES)]
    frame = draw_table(rng, vocabularies, 150, is_untidy=seed % 2)
    model = DecisionTreeRegressor(
        categorical_features=list(frame.columns[:5]), min_samples_category=1 + seed % 3
    ).fit(frame, rng.random(150))
    assert len(set(model.tree_.feature) & {0, 1, 2, 3, 4}) >= 4
    through_every_interface(
        model, pd.concat([frame, draw_table(rng, [WORDS, CODES], 300, True)], ignore_index=True)
    )


@pytest.mark.parametrize(
    ("fitted", "scored"),
    [
        (["cook", "pilot", "école"], [" COOK", "Pilot\t", "E\N{COMBINING ACUTE ACCENT}COLE"]),
        (["a", "A", " b"], ["a ", " A", "B"]),
        (["10", "20", "-3"], ["10.0", "020", "-3.00"]),
        (["10", "20", "30"], [10.0, 20.0, 30.0]),
        (["10.0", "1234", "1.50"], [10, 1234, 1.5]),
        (["10000.0", "01234", "00007"], [10000, 1234, 7]),
        (["10000", "01234", "N/A"], ["10000.0", "1234", "n/a"]),
        (["0123", "45", "789"], [" 0123", "45.0", "789 "]),
        ([str(2**62 + step) for step in range(3)], [2**62 + step for step in range(3)]),
        ([10, 20, 30], [10.0, 20.0, 30.0]),
        ([0.1, 0.2, 0.3], np.float32([0.1, 0.2, 0.3])),
        (np.float32([0.1, 0.2, 0.3]), [0.1, 0.2, 0.3]),
        (pd.cut([5, 15, 25], [0.0, 10, 20, 30.5]), ["(0.0, 10.0]", "(10, 20]", "(20.0, 30.5]"]),
        (["(0.0, 1.0]", "(1.0, 2.0]", "(2.0, 3.0]"], pd.interval_range(0, 3)),
        (pd.interval_range(0, 3e-5, 3), list(map(str, pd.interval_range(0, 3e-5, 3)))),
        (["2024Q1", "2024Q2", "2024Q3"], pd.period_range("2024", periods=3, freq="Q")),
    ],
)
def test_a_category_is_found_in_another_spelling(fitted, scored):
    # The last row is what any value would get if it were not found.
    frame = pd.DataFrame({"x": pd.Series(fitted).reindex(range(4))})
    model = DecisionTreeClassifier(categorical_features=["x"]).fit(frame, range(4))
    assert through_every_interface(model, pd.DataFrame({"x": scored, "other": 0})) == [0, 1, 2]


@pytest.mark.parametrize(
    ("categories", "values"),
    [
        (["0123", "45", "789"], ["123", "123.0", "00123", "045", "0789.0"]),
        (["0123", "45", "789"], [123]),
        (["042.1", "7.5", "7"], ["42.1", "07"]),
        (["042.1", "7.5", "7"], [42.1]),
    ],
)
def test_leading_zeros_are_significant_if_widths_differ(categories, values):
    model = DecisionTreeClassifier().fit(pd.DataFrame({"x": [*categories, None]}), range(4))
    frame = pd.DataFrame({"x": values, "other": 0})
    assert through_every_interface(model, frame) == [3] * len(values)


def test_rare_code_of_another_width_makes_zeros_significant():
    frame = pd.DataFrame({"x": ["0123", "4567", None] * 3 + ["45"]})
    model = DecisionTreeClassifier(min_samples_category=2).fit(frame, [0, 1, 2] * 3 + [2])
    frame = pd.DataFrame({"x": ["0123", "123", "45"], "other": 0})
    assert through_every_interface(model, frame) == [0, 2, 2]


def test_a_spelling_that_two_categories_share_matches_neither():
    frame = pd.DataFrame({"x": ["ab", "AB", "007", "7", None]})
    model = DecisionTreeClassifier().fit(frame, range(5))
    assert through_every_interface(model, pd.DataFrame({"x": ["Ab", "07"], "other": 0})) == [4, 4]
    with pytest.raises(ValueError, match=r"'x'.* 7, which may be any of .*'007', '7'"):
        model.predict(pd.DataFrame({"x": [7]}))
    model.fit(pd.DataFrame({"x": ["1.1", "1.10", "0.3"]}), range(3))
    assert model.predict(pd.DataFrame({"x": np.float32([0.3])})) == 2
    with pytest.raises(ValueError, match=r"any of .*'1.1', '1.10'"):
        model.predict(pd.DataFrame({"x": [1.1]}))


def test_a_padded_file_scores_alike_however_it_is_read():
    Path("jobs.csv").write_text("job,y\n cook,a\n pilot,b\n")
    run("fit jobs.csv --target y -o model")
    assert through_every_interface(mlcore.load("model"), pd.read_csv("jobs.csv")) == ["a", "b"]


def test_empty_text_is_a_category_only_beside_missing_values():
    frame = pd.DataFrame({"x": ["", "a", None], "other": 0})
    model = DecisionTreeClassifier().fit(frame[:2], [0, 1])
    assert through_every_interface(model, frame) == [0, 1, 0]
    mlcore.save(model.fit(frame, [0, 1, 2]), "model")
    assert score_file("rows.parquet") == model.predict(frame).tolist() == [0, 1, 2]
    assert "tells empty text from a missing value" in run("predict model rows.csv -o -").stderr
    assert score_file("rows.csv", "--na=") == [2, 1, 2]


def test_the_command_reads_periods_and_intervals_without_pandas():
    frame = pd.DataFrame(
        {"month": pd.period_range("2024", periods=3, freq="M"), "band": pd.interval_range(0.0, 3.0)}
    )
    frame.to_parquet("rows.parquet")
    for name in frame:
        mlcore.save(DecisionTreeClassifier().fit(frame[[name]], range(3)), "model")
        line = [sys.executable, "-m", "mlcore", "predict", "model", "rows.parquet", "-o", "-"]
        assert subprocess.check_output(line, text=True).split()[1:] == ["0", "1", "2"]
