"""Every line, file and column of DATA is used, or is reported, or stops the command."""

import bz2
import csv
import datetime
import gzip
import io
import re
import subprocess
import sys
from decimal import Decimal
from itertools import count
from pathlib import Path

import mlcore
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import error_of, run, scores, write
from mlcore.tree import DecisionTreeClassifier


@pytest.fixture(autouse=True)
def model(workspace):
    mlcore.save(DecisionTreeClassifier().fit(pa.table({"x": [0, 1]}), ["low", "high"]), "model")


def numbered(rows, start=0):
    return "".join(f"{row % 2},r{row}\n" for row in range(start, start + rows))


def parquet(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def untidy_file(rng):
    """Its lines, its notes, the line on which each row starts, and the lines that are blank."""
    separator, rows = rng.choice(list(",;\t|")), rng.integers(3, 600)
    notes = ["plain", "a, b; c", 'a "b"', "two\nlines", "three\r\n\r\nlines, too", "é서", " pad "]
    pieces, kept, starts, blanks, line = [f"note{separator}x{separator}id\n"], [], [], [], 2
    for row in range(rows):
        if rng.random() < 0.05:
            pieces.append(rng.choice([" ", "  ", separator, separator * 2, separator * 5]) + "\n")
            blanks.append(line)
            line += 1
        kept.append(str(rng.choice(notes)))
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerow([kept[-1], row % 2, f"r{row}"])
        pieces.append(text.getvalue()[:-2] + rng.choice(["\n", "\r\n", "\r"]))
        starts.append(line)
        line += len(pieces[-1].splitlines())
    return "".join(pieces), separator, kept, starts, blanks


@pytest.mark.parametrize("seed", range(25))
def test_every_line_is_accounted_for(seed):
    rng = np.random.default_rng(seed)
    text, separator, notes, starts, blanks = untidy_file(rng)
    write("a.csv", text)
    out, said = scores("model a.csv --keep note --keep id")
    assert out["id"].tolist() == [f"r{row}" for row in range(len(notes))]
    assert [note.split() for note in out["note"]] == [note.split() for note in notes]
    assert said.split()[1:2] == [str(len(blanks))] * bool(blanks)
    assert set(map(int, re.findall(r"line (\d+)", said))) <= set(blanks)

    row = rng.integers(len(notes))
    for fault in ("many", "1" + separator * 2):
        write("a.csv", re.sub(rf"\d(?=.r{row}\b)", fault, text))
        error = error_of("predict model a.csv -o out.csv")
        assert re.search(rf"a.csv[,:] line {starts[row]}\b", error)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n" + numbered(500) + "x,z,y\n" + "1,2,a\n" * 20, "line 502 has 3 fields"),
        ("x,y\n" + numbered(5) + "x,z,v,w,y\n" + "1,2,3,4,a\n" * 200, "line 7 has 5 fields"),
        ('"x","y"\n' + '1,"a,b"\n' * 58 + "1\n" + '1,"c"\n' * 9, "line 60 has 1 field,"),
        ('x\ty\n0\t"big\n1\tsmall\n0\t5"\n1\tok\n', "line 2 opens a quote.*--no-quotes"),
        ('x,y,z\n0,"big,1\n1,small,2\n0,"ok",3\n', "line 2 opens a quote"),
        ("x,y\n" + numbered(300) + '0,"open\n' + numbered(3), "line 302 opens a quote"),
        ("x,y\n" + numbered(300) + '0,"open\n' + numbered(900), "line 302.*quote"),
        ('x,y\n0,a\n1,"b\nu, c\nv, d\n', "line 3 opens a quote that is never closed"),
        ('x,y\n0,a\n1,"cut sh', "line 3 opens a quote that is never closed"),
        ('x,y\n0,"big\n1,\n1,\n0,ok"\n', "line 2 opens a quote"),
        ('x,y\n0,"big\n1, ok\n0, 5"\n1,z\n', "line 2 opens a quote"),
        ("name,x\n" + "a,1\n" * 40 + "id,z,v\n" + "1,2,3\n" * 70, "line 42 has 3 fields"),
        ("n,x,k\na,1\nb,2\nc,3\n", "line 2 has 2 fields"),
        ("id,x,z\n100,0,9,7\n101,1,9,7\n", "line 2 has 4 fields"),
        ("id,x,z\n1,0,9,ok\n2,1,9,\n", "line 2 has 4 fields"),
        ('x,"y\n0,a\n1,b"\n0,c\n', "line 1 opens a quote"),
        ("1.5,red,no\n2.5,red,yes\n", "no column 'x'.*--no-header"),
        (("x,y\n" + numbered(3000)).encode() + b"1,caf\xe9\n", "line 3,002 is not utf-8.*--enc"),
        ("x,y\n0,a\n".encode("utf-16"), "line 1 is not utf-8.*--encoding"),
        ("x,y\n0,a\n".encode("utf-16-le"), "--encoding"),
        ("", "empty"),
    ],
    ids=count(),
)
def test_a_broken_file_stops_with_its_line(text, cause):
    write("a.csv", text)
    assert re.search(f"a.csv.*{cause}", error_of("predict model a.csv -o out.csv"))
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("text", "options", "kept"),
    [
        ('x\ty\n0\t"big\n1\tsmall\n0\t5"\n', "--no-quotes", ['"big', "small", '5"']),
        ('x\ty\n0\t"a\n1\tb"\n', "--quotes", ["a\n1\tb"]),
        ('x,y\n0,"Ace" pliers\n1,5" nails\n', "", ["Ace pliers", '5" nails']),
        ('x,y\n0,"1 Main St\nAmes, IA"\n1,b\n', "", ["1 Main St\nAmes, IA", "b"]),
        ('x,y\n0,"a \\"b\\", c\\\\"\n1,\\N\n', "", ['a "b", c\\', "\\N"]),
        ('x,y\n0,"C:\\dir\\"\n1,b\n', "", ["C:\\dir\\", "b"]),
        ('x,y\n0,"Paid $1,200.\nThanks"', "", ["Paid $1,200.\nThanks"]),
        ("x,y\n" + "0,a\n" * 150 + '0,"55\\""\n', "", ["a"] * 150 + ['55"']),
        ('x,y\n0,"a\\",b"\n', "--backslash-escapes", ['a",b']),
        ('"x"\t"y"\n"1"\t0\t"a"\n', "", ["a"]),
        ('x;y\n0;"' + "a, b\n" * 105 + '"\n', "", ["a, b\n" * 105]),
        ("x::y\n0::a:b\n", "--separator ::", ["a:b"]),
        ("x\ty\n0\ta,b\n", r"--separator '\t'", ["a,b"]),
        ("a,b\n1,2\nx,y\n0,a\n", "--skip-rows 2", ["a"]),
        ("x,y", "", []),
        ("x,y\n0,서울\n".encode("cp949"), "--encoding cp949", ["서울"]),
        ("x,y\n0,€\n".encode("cp1252"), "--encoding Windows-1252", ["€"]),
        ("x,y\n0,é\n".encode("utf-16"), "--encoding utf-16", ["é"]),
    ],
    ids=count(),
)
def test_fields_keep_their_text(text, options, kept):
    write("a.csv", text)
    assert scores(f"model a.csv --keep y {options}")[0]["y"].tolist() == kept


@pytest.mark.parametrize(("suffix", "codec"), [("zst", "zstd"), ("gz", "gzip"), ("bz2", "bz2")])
def test_a_compressed_file_that_is_cut_short_is_an_error(suffix, codec):
    with pa.output_stream(f"a.csv.{suffix}", codec) as stream:
        stream.write(("x,y\n" + numbered(30_000)).encode())
    content = Path(f"a.csv.{suffix}").read_bytes()
    write(f"a.csv.{suffix}", content[: len(content) * 3 // 4])
    assert "Truncated" in error_of(f"predict model a.csv.{suffix} -o out.csv")


def test_a_title_is_reported():
    write("a.csv", "Sales report\n\nx,y\n0,a\n")
    assert scores("model a.csv")[1].startswith("Skipped 2 lines above the table: a.csv, line 1")


@pytest.mark.parametrize(
    ("last", "is_total"),
    [
        ("Total,435,4350", True),
        ('TOTAL:,,"4,350.00"', True),
        ("All stores,435,4350", True),
        (",435,4350", True),
        (",,4350", True),
        ("Total sales,435,145", True),
        ("Total Wine,7,70", False),
        ("Total,7,70", False),
        ("Total,7,", False),
        ("Largest,435,9", False),
    ],
)
def test_a_last_row_of_sums_is_left_out(last, is_total):
    write("a.csv", "shop,x,y\n" + "".join(f"s{n},{n},{10 * n}\n" for n in range(30)) + last)
    out, said = scores("model a.csv")
    assert len(out) == 31 - is_total
    assert said == "Skipped 1 row of totals: a.csv, line 32\n" * is_total


def test_a_total_may_have_footnotes():
    write("a.csv", "shop,x,y\na,1,10\nb,2,20\nTotal,3,30\nSource: a survey,,\n")
    out, said = scores("model a.csv")
    assert (len(out), said) == (2, "Skipped 2 rows of totals: a.csv, line 4; ...\n")


@pytest.mark.parametrize(("last", "rows"), [("Total,1,499500", 1000), ("Total,1,7", 1001)])
def test_a_total_below_several_batches(last, rows):
    write("a.csv", "shop,x,y\n" + "".join(f"s{n},1,{n}\n" for n in range(1000)) + last)
    assert len(scores("model a.csv")[0]) == rows


def test_an_error_in_a_transcoded_file_ends_the_process():
    write("a.csv", b"x,y\n" + b"0,caf\xe9\n" * 500 + b"0\n" + b"0,caf\xe9\n" * 5_000_000)
    for encoding in ("cp1252", "utf-8"):
        line = f"-m mlcore predict model a.csv --encoding {encoding} -o out.csv"
        ended = subprocess.run([sys.executable, *line.split()], capture_output=True, timeout=60)
        assert (ended.returncode, ended.stderr.count(b"\n")) == (1, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_every_file_of_a_folder_is_read_or_named():
    write("in/a.csv", "x,id\n0,a\n")
    write("in/b.csv.bz2", bz2.compress(b"x,id\n0,b\n"))
    write("in/c.TSV.GZ", gzip.compress(b"ID\tX\nc\t0\n"))
    parquet("in/000000_0", x=[1], id=["0"])
    write("elsewhere/d.csv", "x,id\n0,d\n")
    Path("in/linked").symlink_to("../elsewhere")
    Path("in/linked/back").symlink_to("../in")
    Path("in/latest.csv").symlink_to("a.csv")
    for name in ("notes.md", "_old.csv", ".git/e.csv"):
        write(f"in/{name}", "x,id\n0,e\n")
    write("in/part-0.csv", "")
    out, said = scores("model in --keep id")
    assert "".join(out["id"]) == "0abcd"
    assert "inside DATA" in error_of("predict model in -o elsewhere/out.csv")
    assert set(re.findall(r"in/([^;\n]+)", said)) == {
        *("notes.md", "_old.csv", ".git", "latest.csv", "part-0.csv")
    }


@pytest.mark.parametrize(
    "data",
    [
        *("out", "out/*", "out/**", "out/**/*.parquet"),
        "out/_SUCCESS out/_temporary out/a=1",
        "out/_temporary/0/part.parquet out/a=1/part.parquet",
    ],
)
def test_a_writers_bookkeeping_is_not_data(data):
    parquet("out/a=1/part.parquet", x=[0, 1])
    parquet("out/_temporary/0/part.parquet", x=[0, 1])
    write("out/_SUCCESS", "")
    out, said = scores(f"model {data}")
    assert (len(out), "_temporary" in said) == (2, True)


def test_a_delta_table_is_refused():
    parquet("table/part.parquet", x=[0])
    write("table/_delta_log/0.json", "{}")
    assert "Delta table" in error_of("predict model table -o out.csv")


def test_only_the_folders_within_data_are_features():
    for month in ("09", "10", "__HIVE_DEFAULT_PARTITION__"):
        parquet(f"lr=0.1/sales/month={month}/t.parquet", x=[0, 1], y=["a", "b"])
    out, _ = scores("model lr=0.1/sales --keep month --keep lr")
    assert out["month"].fillna(0).tolist() == [9, 9, 10, 10, 0, 0]
    assert set(out["lr"]) == {"0.1"}
    for data, features in [
        ("lr=0.1/sales", ["x", "month"]),
        ("lr=0.1/sales/month=09 lr=0.1/sales/month=10", ["x", "month"]),
        ("lr=0.1/sales/month=09/t.parquet", ["x"]),
    ]:
        run(f"fit {data} --target y -o fitted")
        assert mlcore.load("fitted").feature_names_in_.tolist() == features


def test_fit_reports_the_columns_that_it_leaves_out():
    write("a.csv", "x,,y,\n0,5,a,\n1,6,b,\n")
    write("b.csv", "x,y,new\n0,a,1\n")
    assert run("fit a.csv b.csv --target y -o fitted").stderr.endswith(
        "columns: a.csv, column 2 ''; b.csv, column 3 'new'\n"
    )


DAY = datetime.datetime(2024, 1, 31)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pa.array([1], "i4"), pa.array([2**40]), [1, 2**40]),
        (pa.nulls(1), pa.array(["a"]), [None, "a"]),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"], pa.large_string()), ["a", "b"]),
        (pa.array([DAY], "timestamp[ms]"), pa.array([DAY.replace(microsecond=1)]), None),
        (pa.array([DAY.date()]), pa.array([DAY]), [DAY, DAY]),
        (pa.array([7]), pa.array(["007"]), ["7", "007"]),
        (pa.array([Decimal("0.10000000000000000001")]), pa.array([0.5]), None),
    ],
)
def test_a_kept_column_gets_one_type_without_loss(first, second, expected):
    parquet("a.parquet", x=[0], id=first)
    parquet("b.parquet", x=[0], id=second)
    run("predict model a.parquet b.parquet --keep id -o out.parquet")
    kept = pq.read_table("out.parquet")["id"].to_pylist()
    assert list(map(str, kept)) == list(map(str, expected or first.tolist() + second.tolist()))


def test_a_kept_column_may_be_in_csv_and_parquet():
    write("a.csv", "x,id\n0,007\n")
    parquet("b.parquet", x=[0], id=[2**53 + 1])
    parquet("c.parquet", x=[0], id=[0.5])
    assert scores("model b.parquet a.csv --keep id")[0]["id"].tolist() == [str(2**53 + 1), "007"]
    assert "'id' is int64" in error_of("predict model b.parquet c.parquet --keep id -o out.csv")


def test_fit_joins_csv_and_parquet():
    write("a.csv", "day,job,size,y\n2024-01-01,cook,1,a\n")
    day = pa.array([DAY], pa.timestamp("ns", "UTC"))
    parquet("b.parquet", day=day, job=pa.array(["vet"]).dictionary_encode(), size=[1.5], y=["b"])
    said = run("fit a.csv b.parquet --target y -o fitted").stdout
    assert "Dates: day\nCategories: job\nNumbers: size" in said
    parquet("b.parquet", day=[1.5], job=["vet"], size=[1.5], y=["b"])
    assert "'day' as double and timestamp" in error_of("fit a.csv b.parquet --target y -o fitted")


def test_sparks_timestamps_reach_the_year_9999():
    last = datetime.datetime(9999, 12, 31)
    pq.write_table(pa.table({"x": [0], "to": [last]}), "a", use_deprecated_int96_timestamps=True)
    run("predict model a --keep to -o out.parquet")
    assert pq.read_table("out.parquet")["to"].to_pylist() == [last]


@pytest.mark.parametrize("text", ["1.5,red,no\n2.5,red,yes\n3.5,blue,no\n", "p,x,no\np,x,yes\n"])
def test_a_file_without_a_header(text):
    write("a.csv", text)
    assert "--no-header" in error_of("fit a.csv --target no -o fitted")
    said = run("fit a.csv --no-header --target 2 -o fitted").stdout
    assert f"from all {len(text.split())} rows" in said
    frame = pd.read_csv("a.csv", header=None)
    expected = mlcore.load("fitted").predict(frame).tolist()
    assert scores("fitted a.csv --no-header")[0]["prediction"].tolist() == expected


def test_columns_without_names_never_shift():
    write("train.csv", "a,0,5\nb,1,5\n")
    run("fit train.csv --no-header --target 0 --drop 2 -o fitted")
    write("a.csv", "0,5\n1,5\n")
    assert "just the model's 1 features" in error_of("predict fitted a.csv --no-header -o out.csv")
    write("a.csv", "0\n1\n")
    assert scores("fitted a.csv --no-header")[0]["prediction"].tolist() == ["a", "b"]
    assert scores("model a.csv --no-header")[0]["prediction"].tolist() == ["low", "high"]


@pytest.mark.parametrize("header", ["2023,2024,y", "400.5,401,y", "400,398,y", "0,1,y"])
def test_headings_may_be_numbers(header):
    write("a.csv", f"{header}\n1.5,2,a\n2.5,1,b\n")
    assert "from all 2 rows" in run("fit a.csv --target y -o fitted").stdout
