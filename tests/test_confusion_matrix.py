"""A matrix built in batches agrees with scikit-learn on all the rows at once."""

import io
import pickle
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from mlcore.metrics import ConfusionMatrix
from mlcore.metrics._counts import Cells
from numpy.testing import assert_allclose, assert_array_equal

METHODS = {
    "accuracy": ("accuracy_score", {}),
    "zero_one_loss": ("zero_one_loss", {}),
    "hamming_loss": ("hamming_loss", {}),
    "balanced_accuracy": ("balanced_accuracy_score", {"adjusted": True}),
    "matthews_corrcoef": ("matthews_corrcoef", {}),
    "cohen_kappa": ("cohen_kappa_score", {"weights": "linear"}),
    "precision": ("precision_score", {"average": None}),
    "recall": ("recall_score", {"average": "weighted"}),
    "f1": ("f1_score", {"average": "macro"}),
    "fbeta": ("fbeta_score", {"beta": 2, "average": "micro"}),
    "jaccard": ("jaccard_score", {"average": "macro"}),
}


def test_a_worked_example():
    counts = [10, 15, 40, 35]
    matrix = ConfusionMatrix().update(
        np.repeat([1, 0, 1, 0], counts), np.repeat([1, 1, 0, 0], counts)
    )
    assert_array_equal(matrix.matrix, [[35, 15], [40, 10]])
    scores = [
        matrix.accuracy(),
        matrix.precision(),
        matrix.recall(),
        matrix.f1(),
        matrix.specificity(),
    ]
    assert_allclose(scores, [0.45, 0.4, 0.2, 4 / 15, 0.7])
    assert_allclose(matrix.specificity(None), [0.2, 0.7])


@given(
    st.integers(0, 2**32 - 1),
    st.booleans(),
    st.sampled_from([[3, -1, 10**12, 0], ["oak", "ash", "yew", "elm"]]),
)
def test_batches_add_up(seed, is_weighted, names):
    rng = np.random.default_rng(seed)
    truth, guess = np.array(names)[np.hstack([rng.integers(0, 4, (2, 20)), [range(4)] * 2])]
    weights = rng.integers(1, 9, 24) / 4 if is_weighted else None
    batches = [
        (truth[rows], guess[rows], weights[rows] if is_weighted else None)
        for rows in np.split(np.arange(24), np.sort(rng.integers(0, 25, 4)))
    ]
    updated = ConfusionMatrix()
    for batch in batches:
        updated.update(*batch)
    merged = sum(pickle.loads(pickle.dumps(ConfusionMatrix().update(*batch))) for batch in batches)

    assert merged == updated
    assert merged.labels.tolist() == sorted(names)
    assert_array_equal(
        merged.matrix,
        sklearn.metrics.confusion_matrix(truth, guess, sample_weight=weights),
        strict=True,
    )
    assert merged.report(digits=6) == sklearn.metrics.classification_report(
        truth, guess, sample_weight=weights, digits=6
    )
    method = rng.choice(list(METHODS))
    function, options = METHODS[method]
    expected = getattr(sklearn.metrics, function)(truth, guess, sample_weight=weights, **options)
    assert_allclose(getattr(merged, method)(**options), expected, atol=1e-12)


def test_declared_labels_keep_their_order_and_the_full_square():
    matrix = ConfusionMatrix(["yew", "ash", "elm"]).update([], [])
    assert_array_equal(matrix.matrix, np.zeros((3, 3), np.int64), strict=True)
    with pytest.raises(ValueError, match="empty"):
        matrix.accuracy()
    matrix.update(["ash"], ["ash"])
    assert_array_equal(matrix.matrix, np.diag([0, 1, 0]))
    merged = ConfusionMatrix().update(["box"], ["yew"]) + matrix
    assert merged.labels.tolist() == ["yew", "ash", "elm", "box"]
    assert merged.matrix[3, 0] == merged.matrix[1, 1] == 1
    assert merged != matrix


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        (([0, 2], [0, 1]), r"\[2\], not among"),
        ((["a"], ["a"]), "strings"),
        (([0], [0, 1]), "rows"),
        (([0], [0], [np.inf]), "infinity"),
        (([0, 1], [0, 0.5]), "continuous"),
    ],
)
def test_a_failed_update_changes_nothing(batch, cause):
    matrix = ConfusionMatrix([0, 1]).update([0, 1], [1, 1])
    before = pickle.dumps(matrix)
    with pytest.raises(ValueError, match=cause):
        matrix.update(*batch)
    assert pickle.dumps(matrix) == before


def test_merging_leaves_its_parts_alone():
    part = ConfusionMatrix().update([0], [1])
    sum([part]).update([0], [0])
    (part + part).update([5], [5])
    assert_array_equal(part.matrix, [[0, 1], [0, 0]])


@pytest.mark.parametrize("labels", [None, [2, 0, 1, 9]])
@pytest.mark.parametrize("count", [3, 400])
def test_by_group(labels, count):
    rng = np.random.default_rng(0)
    (truth, guess), weights = rng.integers(0, 3, (2, 3000)), rng.random(3000)
    groups = rng.integers(0, count, 3000).astype(str)
    matrices = ConfusionMatrix.by_group(truth, guess, groups, labels=labels, sample_weight=weights)
    assert list(matrices) == sorted(set(groups))
    for group, matrix in list(matrices.items())[:20]:
        expected = sklearn.metrics.confusion_matrix(
            truth, guess, labels=labels, sample_weight=weights * (groups == group)
        )
        assert_allclose(matrix.matrix, expected)


AWKWARD = ["<b>R&D</b>", "$\\frac{$", "\x1b[2J", "참나무"]


def test_the_table_in_a_terminal():
    assert repr(
        ConfusionMatrix().update(["cat", "dog", "dog"], ["cat", "cat", "dog"])
    ).splitlines() == [
        "true \\ predicted  cat  dog",
        "             cat    1    0",
        "             dog    1    1",
    ]
    assert "\x1b" not in repr(ConfusionMatrix(AWKWARD))
    assert repr(ConfusionMatrix(range(100_000))).endswith("(the first 30 of 100000 labels)")


def test_labels_stay_text_in_a_notebook():
    table = ElementTree.fromstring(ConfusionMatrix(AWKWARD)._repr_html_())
    assert [cell.text for cell in table.findall("thead/tr/th")][1:] == [
        *AWKWARD[:2],
        "\\x1b[2J",
        AWKWARD[3],
    ]


def test_the_plot_shows_every_cell_and_keeps_labels_as_text():
    first, second = AWKWARD[:2]
    matrix = ConfusionMatrix([first, second]).update([first] * 4 + [second], [first] + [second] * 4)
    ax = matrix.plot(normalize="true", ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.texts] == ["0.25", "0.75", "0.00", "1.00"]
    assert [label.get_text() for label in ax.get_yticklabels()] == [first, second]


@pytest.mark.parametrize(
    "keys",
    [
        [0.5, 1.5],
        list(np.array(["2020", "2021"], "M8[ns]")),
        [date(2020, 1, 1), date(2021, 1, 1)],
        [pd.Interval(0, 1), pd.Interval(1, 2)],
    ],
    ids=repr,
)
def test_groups_may_be_any_keys_and_unused_categories_are_no_labels(keys):
    labels = pd.Categorical(["a", "c", "c"], ["a", "b", "c"])
    matrices = ConfusionMatrix.by_group(labels, labels, pd.Series([keys[1], keys[0], keys[0]]))
    assert list(matrices) == keys
    assert_array_equal(matrices[keys[0]].matrix, [[0, 0], [0, 2]])


def test_declared_labels_keep_their_type():
    assert ConfusionMatrix([False, True]).update([0.0], [1.0]).labels.dtype == bool


@pytest.mark.parametrize(
    "container",
    [list, lambda keys: pd.Series(keys, dtype="Int64"), pd.Categorical, pa.array, pl.Series],
)
def test_rows_without_a_group_form_one(container):
    matrices = ConfusionMatrix.by_group([0, 1, 1, 0], [0, 1, 0, 1], container([7, 3, None, None]))
    assert [(key, matrix.accuracy()) for key, matrix in matrices.items()] == [
        (3, 1),
        (7, 1),
        (None, 0),
    ]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame,
        pa.table,
        pl.DataFrame,
        lambda keys: list(zip(*keys.values(), strict=True)),
        lambda keys: pd.MultiIndex.from_arrays(list(keys.values())),
    ],
)
def test_several_columns_give_a_group_for_each_combination(table):
    groups = table({"site": ["b", "a", None, "a", "b"], "year": [1, 2, 1, 2, 0]})
    matrices = ConfusionMatrix.by_group([1] * 5, [1] * 5, groups)
    assert [(key, matrix.matrix.sum()) for key, matrix in matrices.items()] == [
        (("a", 2), 2),
        (("b", 0), 1),
        (("b", 1), 1),
        ((None, 1), 1),
    ]


@pytest.mark.parametrize("labels", [None, range(1000)])
def test_the_cells_merged_follow_the_cells_added(monkeypatch, labels):
    merge, sizes = Cells.sum, []

    def counted_merge(parts, keeps_order=False):
        sizes.extend(len(part.amounts) for part in parts)
        return merge(parts, keeps_order)

    monkeypatch.setattr(Cells, "sum", counted_merge)
    batches = np.random.default_rng(0).integers(0, 1000, (200, 2, 500))
    matrix = ConfusionMatrix(labels)
    for batch in batches:
        matrix.update(*batch)
    added = sum(ConfusionMatrix(labels).update(*batch) for batch in batches)
    expected = sklearn.metrics.confusion_matrix(batches[:, 0].ravel(), batches[:, 1].ravel())
    assert_array_equal(matrix.matrix, expected)
    assert_array_equal(pickle.loads(pickle.dumps(added)).matrix, expected)
    # Merging after each batch would go through 200 times the cells.
    assert sum(sizes) < 15 * batches[:, 0].size
