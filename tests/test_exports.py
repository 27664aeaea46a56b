"""Every export says what the tree does, and users' names stay text in all of them."""

import io
import itertools
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from datasets import AWKWARD_NAMES, chain, every_type
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from mlcore.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    export_graphviz,
    export_html,
    export_rules,
    export_text,
    plot_tree,
)
from sklearn.datasets import load_digits, load_iris

Y = [0, 0, 1, 1]


def fitted(column, y=Y, **params):
    return DecisionTreeClassifier(**params).fit(pd.DataFrame({"x": column}), y)


def conditions(column, y=Y, show_missing=False, **params):
    rules = export_rules(fitted(column, y, **params), show_missing=show_missing)
    return [rule.rule for rule in rules]


def labels_in_picture(model):
    return re.findall(r'label=" ?(.*?) ?(?:"|\\n)', export_graphviz(model))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([0.001, 0.002, 0.003, 0.004], ["x <= 0.0025", "x > 0.0025"]),
        ([-1, -1, 1, 1], ["x <= 0", "x > 0"]),
        # The midpoint rounds to just below 0.4, so 0.4 itself goes right.
        ([0.1, 0.1, 0.7, 0.7], ["x < 0.4", "x >= 0.4"]),
        ([0, 10, 100 / 3, 50], ["x <= 21.666666666666668", "x > 21.666666666666668"]),
        (1.7e9 + np.arange(4) * 10, ["x <= 1700000015", "x > 1700000015"]),
        ([3, 5, np.nan, np.nan], ["x is not missing", "x is missing"]),
        ([False, False, True, True], ["x is false", "x is true"]),
        (["a, b", "c", "d", None], ['x in {"a, b", c}', 'x not in {"a, b", c}']),
        (pd.Categorical(list("SMLX"), list("SMLX"), ordered=True), ["x <= M", "x > M"]),
        (pd.date_range("2024-01-01", periods=4, freq="2D"), ["x <= 2024-01-04", "x > 2024-01-04"]),
        (pd.to_timedelta([1, 2, 3, 4], "min"), ["x <= 0:02:30", "x > 0:02:30"]),
        (pd.to_timedelta([0, 2, 5, 9], "ns"), ["x <= 0:00:00.000000003", "x > 0:00:00.000000003"]),
        (
            pd.date_range("2024-01-01", periods=4, freq="2D", tz="Asia/Seoul"),
            ["x <= 2024-01-03 15:00 UTC", "x > 2024-01-03 15:00 UTC"],
        ),
    ],
)
def test_a_condition_reads_as_users_would_write_it(column, expected):
    assert conditions(column) == expected


def test_conditions_on_one_feature_merge():
    assert conditions([20, 40, 50], [0, 1, 0]) == ["x <= 30", "30 < x <= 45", "x > 45"]
    assert sorted(conditions(list("abccddd"), [0, 1, 2, 2, 2, 2, 2])) == [
        "x = a",
        "x = b",
        "x not in {a, b}",
    ]
    assert conditions([1, 1, 1, 1]) == ["always"]


def test_a_rule_is_true_of_values_on_either_side_of_every_threshold():
    rng = np.random.default_rng(0)
    columns = [rng.standard_cauchy(300) ** 3, rng.random(300, np.float32), 1e6 + rng.random(300)]
    for x in [*columns, rng.integers(-999, 999, 300) / 100]:
        model = DecisionTreeRegressor().fit(pd.DataFrame({"x": x}), rng.random(300))
        cuts = model.tree_.threshold[model.tree_.feature == 0]
        probes = np.concatenate([x, cuts, *(np.nextafter(cuts, end) for end in (-np.inf, np.inf))])
        probes = np.append(probes, np.nan)
        for rule, value in zip(model.explain(pd.DataFrame({"x": probes})), probes, strict=True):
            assert eval(rule.rule, {"x": float(value), "missing": np.isnan(value)})


def test_a_rule_is_true_of_times_a_microsecond_from_its_bounds():
    rng = np.random.default_rng(0)
    times = pd.to_datetime(rng.integers(-(10**15), 2 * 10**15, 50), unit="us")
    model = DecisionTreeRegressor().fit(pd.DataFrame({"x": times}), rng.random(50))
    cuts = (model.tree_.threshold[model.tree_.feature == 0] * 1e6).astype(np.int64)
    probes = pd.to_datetime((cuts[:, np.newaxis] + np.arange(-2, 3)).ravel(), unit="us")
    for rule, time in zip(model.explain(pd.DataFrame({"x": probes})), probes, strict=True):
        code = re.sub(r"\d[-\d :.]+\d", r"Time('\g<0>')", rule.rule)
        assert eval(code, {"x": time, "Time": pd.Timestamp, "missing": False})


def test_a_picture_drops_only_the_rounding_error_of_a_midpoint():
    assert labels_in_picture(fitted([0.1, 0.1, 0.2, 0.2]))[0] == "x <= 0.15"
    assert labels_in_picture(fitted([-1, -1, 1, 1]))[0] == "x <= 0"
    assert labels_in_picture(fitted([0, 10, 100 / 3, 50]))[0] == "x <= 21.666666666666668"


def test_a_split_of_categories_shows_where_missing_values_go():
    sky = ["sun", "rain", None, None]
    assert conditions(sky) == ["x is not missing (or unseen)", "x is missing (or unseen)"]
    assert labels_in_picture(fitted(sky))[::2] == ["x is missing (or unseen)", "no", "yes"]
    assert conditions(list("aabb"), show_missing=None) == ["x = a", "x != a or missing"]
    assert labels_in_picture(fitted(list("aabb")))[::2] == ["x = a", "yes", "no, or missing"]
    assert "x != a or missing" in export_text(fitted(list("aabb")))


def test_categories_that_were_too_rare_are_not_called_missing():
    rules = conditions(list("aabbcd"), [0, 0, 0, 0, 1, 1], None, min_samples_category=2)
    assert rules == ["x in {a, b}", "x not in {a, b} or missing"]


def test_a_weighted_share_is_marked():
    x, y = [0] * 4 + [1] * 8, [1, 0, 0, 0] + [0] * 8
    weighted, plain = fitted(x, y, class_weight="balanced"), fitted(x, y)
    assert str(export_rules(weighted)[0]) == "if x <= 0.5 then 1 (4 rows, 78.6% weighted)"
    for export in (export_rules, export_graphviz, export_html, lambda model: model._repr_html_()):
        assert "weighted" in str(export(weighted))
        assert "weighted" not in str(export(plain))


def meets(record, value):
    if pd.isna(value):
        return record["missing"]
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        value = value.as_unit("ns").value / 1e9
    if "in" in record or "not_in" in record:
        return value in record.get("in", [value]) and value not in record.get("not_in", [])
    return record.get("above", -np.inf) < float(value) <= record.get("at_most", np.inf)


def test_each_row_meets_its_own_rule_and_no_other():
    frame = every_type(300).to_pandas(date_as_object=False)
    y = np.random.default_rng(1).integers(0, 3, (300, 2))
    model = DecisionTreeClassifier(min_samples_leaf=4).fit(frame, y)
    records, explained = export_rules(model).to_records(), model.explain(frame)
    for row, rule in zip(frame.to_dict("records"), explained, strict=True):
        met = [
            r["leaf"] for r in records if all(meets(c, row[c["feature"]]) for c in r["conditions"])
        ]
        assert met == [rule.leaf]
    assert [rule.prediction for rule in explained] == model.predict(frame).tolist()
    assert [rule.confidence[1] for rule in explained] == model.predict_proba(frame)[1].max(
        1
    ).tolist()
    assert pd.DataFrame(records)["rows"].sum() == 300
    assert np.asarray(explained).tolist() == [rule.rule for rule in explained]


def test_a_leaf_has_one_wording_which_holds_for_missing_values_that_training_never_saw():
    model = DecisionTreeClassifier().fit([[1], [2], [3]], ["a", "b", "b"])
    rules = [*model.explain([[2]]), *model.explain([[2], [np.nan]]), export_rules(model)[1]]
    assert set(map(str, rules)) == {"if feature_0 > 1.5 or missing then b (2 rows, 100.0%)"}


@pytest.mark.parametrize("options", [{}, {"max_depth": 1, "spacing": 2, "show_weights": True}])
def test_text_is_laid_out_as_scikit_learns(options):
    X, y = load_iris(return_X_y=True)
    theirs = sklearn.tree.export_text(
        sklearn.tree.DecisionTreeClassifier().fit(X[:, 3:], y), **options
    )
    ours = export_text(DecisionTreeClassifier().fit(X[:, 3:], y), decimals=2, **options)
    assert ours == theirs.replace(">  ", "> ")


@pytest.fixture(scope="module", params=AWKWARD_NAMES)
def awkward(request):
    name = request.param
    return name, DecisionTreeClassifier().fit(
        pd.DataFrame({name: [name, name, "z", None]}), [name, name, "z", "z"]
    )


def svg_lines(svg):
    return [
        element.text
        for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    ]


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_names_stay_text_in_graphviz(awkward):
    name, model = awkward
    dot = export_graphviz(model, filled=True, rounded=True, leaves_parallel=True)
    drawn = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert {f"{name} = {name}", f"class = {name}", " yes ", " no, or missing "} <= set(
        svg_lines(drawn.stdout)
    )


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, [name for name, _ in attrs]))

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_pages(awkward):
    name, model = awkward
    plain = DecisionTreeClassifier().fit(pd.DataFrame({"n": ["n", "n", "z", None]}), list("nnzz"))
    page = Page(export_html(model, title=name))
    assert f"{name} = {name}" in page.texts
    assert page.tags == Page(export_html(plain)).tags
    assert f"class = {name}" in svg_lines(model.tree_._repr_html_())
    assert f"class = {name}" in Page(model._repr_mimebundle_()["text/html"]).texts


def draw(model, size=(8, 6), **options):
    figure = Figure(size)
    texts = plot_tree(model, ax=figure.add_subplot(), **options)
    FigureCanvasAgg(figure).draw()
    return texts


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_stay_text_in_matplotlib(awkward):
    name, model = awkward
    assert f"class = {name}" in [text.get_text() for text in draw(model)]


def test_no_texts_overlap_in_a_plot():
    model = DecisionTreeClassifier(max_leaf_nodes=24).fit(*load_digits(return_X_y=True))
    boxes = [text.get_window_extent().shrunk(1, 0.9) for text in draw(model, (24, 14), filled=True)]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_options_choose_what_a_box_says(tmp_path):
    model = DecisionTreeClassifier().fit([[0], [1], [2], [3]], Y)
    options = {
        "feature_names": ["size"],
        "class_names": [10, 20],
        "node_ids": True,
        "impurity": False,
    }
    export_graphviz(
        model, tmp_path / "tree.dot", proportion=True, max_depth=0, precision=1, **options
    )
    assert re.findall(r'label="(.*?)"', (tmp_path / "tree.dot").read_text()) == [
        r"size <= 1.5\nnode = #0\nsamples = 100.0%\nvalue = [0.5, 0.5]\n"
        r"rate of 20 = 50%\nclass = 10\n(...)"
    ]
    export_graphviz(model, file := io.StringIO(), label="none")
    assert "samples" not in file.getvalue()


def test_a_tree_5000_deep_is_exported():
    model = chain(5000)
    assert model.get_depth() == 5000
    assert (
        export_text(model, max_depth=None, spacing=1).count("value")
        == len(export_rules(model).to_records())
        == 5001
    )
    assert export_html(model).count("<li ") == export_graphviz(model).count("samples") == 10_001
    assert "(...)" in model._repr_html_()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"feature_names": ["a", "b"]}, "feature_names must have 1"),
        ({"class_names": ["a"]}, "class_names must have 2"),
        ({"max_depth": -1}, "max_depth"),
    ],
)
def test_a_bad_argument_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        export_text(DecisionTreeClassifier().fit([[0], [1]], [0, 1]), **options)


def test_a_picture_of_two_classes_shows_the_event_rate():
    model = DecisionTreeClassifier().fit([[0]] * 900 + [[1]] * 100, ["no"] * 997 + ["yes"] * 3)
    assert re.findall(r"rate of (\w+ = [\d.]+%)", export_graphviz(model)) == [
        *("yes = 0.3%", "yes = 0%", "yes = 3%")
    ]
    assert "rate of no = 97%" in export_graphviz(model.with_threshold(0.99, pos_label="no"))


def test_an_installed_font_draws_the_letters_that_the_default_lacks(tmp_path, monkeypatch):
    """matplotlib warns of a missing letter, which would fail the test."""
    from fontTools.fontBuilder import FontBuilder
    from fontTools.ttLib.tables._g_l_y_f import Glyph
    from matplotlib import font_manager
    from matplotlib.figure import Figure

    font, glyphs = FontBuilder(1000), [".notdef", "letter"]
    font.setupGlyphOrder(glyphs)
    font.setupCharacterMap(dict.fromkeys(map(ord, "나이"), "letter"))
    font.setupGlyf({name: Glyph() for name in glyphs})
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "A Sans", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(tmp_path / "font.ttf")
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    font_manager.fontManager.addfont(tmp_path / "font.ttf")

    model, ax = DecisionTreeClassifier().fit([[0], [1]], [0, 1]), Figure().subplots()
    (title, *_) = plot_tree(model, feature_names=["나이"], ax=ax)
    ax.figure.savefig(tmp_path / "tree.png")
    assert title.get_fontfamily() == ["sans-serif", "A Sans"]
