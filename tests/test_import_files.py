"""A model file of another library opens as people save it, and a damaged one is refused."""

import json
import pickle
import re
import subprocess
import sys
import traceback
from functools import cache

import lightgbm
import mlcore
import numpy as np
import pytest
import sources
import xgboost
from allocations import assert_peak_bytes_below
from hypothesis import given
from hypothesis import strategies as st
from mlcore import UnsupportedModelError, import_model
from mlcore.tree import export_rules
from numpy.testing import assert_allclose, assert_array_equal

X, SIGNAL = sources.frame()
Y = sources.target(SIGNAL, 3)
FORMATS = ["txt", "json", "ubj"]
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


@cache
def content_of(form):
    if form == "txt":
        theirs = lightgbm.LGBMClassifier(n_estimators=2, num_leaves=5, verbose=-1).fit(X, Y)
        return theirs.booster_.model_to_string().encode()
    theirs = xgboost.XGBClassifier(n_estimators=2, max_depth=3, enable_categorical=True).fit(X, Y)
    return bytes(theirs.get_booster().save_raw(form))


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    path = tmp_path_factory.mktemp("imported") / "model"

    def open_content(content):
        path.write_bytes(content)
        return import_model(path)

    return open_content


@pytest.mark.parametrize("form", FORMATS)
def test_a_file_needs_none_of_the_libraries(tmp_path, opened, form):
    (path := tmp_path / "model").write_bytes(content_of(form))
    program = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['lightgbm', 'xgboost', 'sklearn', 'scipy']))\n"
        "import mlcore\n"
        "print(mlcore.import_model(sys.argv[1]).predict_raw([[1, 0, 1, 2, 9]]).sum())"
    )
    printed = subprocess.check_output([sys.executable, "-W", "ignore", "-c", program, path])
    assert float(printed) == opened(content_of(form)).predict_raw([[1, 0, 1, 2, 9]]).sum()


@pytest.mark.parametrize("form", ["txt", "json"])
def test_a_file_that_an_editor_has_saved(opened, form):
    text = content_of(form).decode()
    text = json.dumps(json.loads(text), indent=1) if form == "json" else text
    edited = (text.replace("\n", "\r\n") + "\r\n").encode("utf-8-sig")
    assert_array_equal(opened(edited).predict_raw(X), opened(content_of(form)).predict_raw(X))


@pytest.mark.parametrize("form", FORMATS)
def test_a_file_that_is_cut_short_is_refused(opened, form):
    """LightGBM's own program ends a file after its parameters, so a cut there cannot be seen."""
    content = content_of(form).rstrip()
    for end in [*range(0, len(content), 37), *range(len(content) - 200, len(content))]:
        if not content[:end].rstrip().endswith(b"end of parameters"):
            with pytest.raises(ValueError, match=r"model is (damaged|not an mlcore)"):
                opened(content[:end])


ODD_NUMBERS = [b"", b"-1", b"0", b"7", b"4294967297", b"9" * 30, b"1e999", b"nan", b"0.5", b"[]"]


@pytest.mark.parametrize("form", FORMATS)
@given(data=st.data())
def test_an_altered_file_is_refused_or_safe_to_use(opened, form, data):
    content = re.sub(b"tree_sizes=.*\n", b"", content_of(form))
    spans = [match.span() for match in re.finditer(rb"-?[0-9][0-9.eE-]*", content)]
    if form == "ubj" or data.draw(st.booleans()):
        start = data.draw(st.integers(0, len(content)))
        new = data.draw(st.binary(min_size=1, max_size=2))
        end = start + len(new)
    else:
        (start, end), new = (
            data.draw(st.sampled_from(spans)),
            data.draw(st.sampled_from(ODD_NUMBERS)),
        )
    try:
        model = opened(content[:start] + new + content[end:])
    except ValueError as error:
        assert re.search("damaged|Cannot import|not an mlcore", str(error))  # noqa: PT017
    else:
        rows = np.broadcast_to(1.0, (200, model.n_features))
        assert len(pickle.loads(pickle.dumps(model)).predict(rows)) == 200
        assert export_rules(model.member(0))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"learner":' + b"[" * 100_000, "more than 32 levels"),
        (b'{"learner":' + b"[0," * 32 + b"0" + b"]" * 32 + b"}", "more than 32 levels"),
        (b"{i\7learner" + b"[" * 32 + b"]" * 32 + b"}", "more than 32 levels"),
        (b'{"learner":' + b"[" * 31 + b"]" * 31 + b"}", "no 'version'"),
        (b"{i\7learner" + b"[" * 31 + b"]" * 31 + b"}", "no 'version'"),
        (b"{i\7learner[#L\x7f" + b"\xff" * 7 + b"Z}", "no type of UBJSON"),
    ],
    ids=range(6),
)
def test_nesting_and_declared_lengths_are_limited(opened, content, cause):
    with pytest.raises(ValueError, match=f"damaged: .*{cause}"):
        opened(content)


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and a cap on memory")
@pytest.mark.parametrize(
    ("start", "size", "cause"),
    [
        (b'{"id": 1}\n', 900_000_000, "is not an mlcore model file"),
        (b'{"learner":', 10**9, "fewer than 1,000,000,000"),
        (b"tree\n", 10**9, "fewer than 1,000,000,000"),
    ],
)
def test_a_huge_file_is_refused_without_being_read(tmp_path, start, size, cause):
    with (path := tmp_path / "model").open("wb") as stream:
        stream.write(start)
        stream.truncate(size)
    with assert_peak_bytes_below(1 << 22), pytest.raises(UnsupportedModelError, match=cause):
        import_model(path)


@pytest.mark.parametrize(
    ("form", "field"),
    [("txt", b"multiclass"), ("txt", b"v4"), ("json", b"multi:softprob"), ("json", b"gbtree")],
)
def test_an_error_does_not_repeat_a_huge_field(opened, form, field):
    with pytest.raises(ValueError, match="xxx") as raised:
        opened(content_of(form).replace(field, b"x" * 10**6))
    assert len("".join(traceback.format_exception(raised.value))) < 3000


def test_a_newer_xgboost_is_never_said_to_be_the_same(opened):
    def make_newer(old=b"", new=b""):
        document = json.loads(content_of("json").replace(old, new))
        return json.dumps(document | {"version": [3, 99, 0]}).encode()

    with pytest.warns(UserWarning, match=r"XGBoost 3\.99 is newer .* may differ"):
        opened(make_newer())
    with pytest.raises(UnsupportedModelError, match=r"3\.99 is newer .* the field 'bias'"):
        opened(make_newer(b'"parents"', b'"bias":1,"parents"'))
    with pytest.raises(UnsupportedModelError, match=r"3\.99 is newer .* reading it failed"):
        opened(make_newer(b'"num_class":"3"', b'"num_class":[3]'))


@pytest.mark.parametrize("footer", ["\nfeature importances:\njob=3\n\n{lists}", ""])
def test_lightgbm_before_the_end_of_trees_line(footer, tmp_path):
    text = content_of("txt").decode()
    trees, lists = text.partition("end of trees\n")[0], text.splitlines(keepends=True)[-1]
    path = tmp_path / "model"
    path.write_text(trees.replace("version=v4", "version=v2") + footer.format(lists=lists))
    expected = lightgbm.Booster(model_file=path).predict(X)
    assert_allclose(import_model(path, X).predict_proba(X), expected, rtol=1e-12)


def test_a_model_without_its_categories_warns_until_it_is_given_a_frame(opened, tmp_path):
    content = content_of("txt")
    expected = opened(content).predict_raw(X)
    (path := tmp_path / "model").write_bytes(content.partition(b"pandas_categorical:")[0])
    with pytest.warns(UserWarning, match="does not have the categories of column '(job|shop)'"):
        assert_array_equal(import_model(path).predict_raw(X), expected)
    with pytest.warns(UserWarning, match="column '(job|shop)', so numbers are read as their codes"):
        import_model(path).predict(X.assign(job=0, shop=0))
    completed = import_model(path, X[:0])
    for rows in (sources.with_other_codes(X), X.astype({"job": object, "shop": float})):
        assert_array_equal(completed.predict_raw(rows), expected)
    with pytest.raises(ValueError, match=r"'job'.*Pass a pandas categorical"):
        import_model(path, X.astype({"job": object}))


def test_other_formats_are_named(opened):
    newer = json.loads(content_of("json")) | {"version": [4, 0, 0]}
    dump = lightgbm.Booster(model_str=content_of("txt").decode()).dump_model()
    for content, named in [
        (b"CBM1\0\0", "CatBoost"),
        (b'{"features_info": {}, "oblivious_trees": []}', "CatBoost"),
        (pickle.dumps(1), "pickle"),
        (json.dumps(dump).encode(), "dump_model"),
        (json.dumps(newer).encode(), "XGBoost 4.0 is newer"),
        (content_of("txt").replace(b"version=v4", b"version=v5"), "format v5"),
        (content_of("txt").replace(b"=multiclass ", b"=novel "), "objective 'novel'"),
        (content_of("txt").replace(b"num_class:3", b"num_class:3 log"), "unknown setting 'log'"),
        (content_of("txt").replace(b"shrinkage=", b"intercept="), "unknown field 'intercept'"),
    ]:
        with pytest.raises(UnsupportedModelError, match=named):
            opened(content)


@pytest.mark.parametrize("form", FORMATS)
def test_an_imported_model_saves_and_pickles(tmp_path, opened, form):
    model = opened(content_of(form))
    mlcore.save(model, tmp_path / "model")
    for copy in [mlcore.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]:
        assert copy.boosting == model.boosting
        assert_array_equal(copy.feature_importances(), model.feature_importances())
        for method in ["predict", "predict_proba", "apply"]:
            assert_array_equal(getattr(copy, method)(X), getattr(model, method)(X), strict=True)
