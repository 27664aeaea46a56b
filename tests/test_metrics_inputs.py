"""Labels as users hold them, sums at scale, and errors that name their cause."""

import math
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.exceptions
from mlcore import metrics
from mlcore.metrics import ConfusionMatrix
from numpy.testing import assert_array_equal

NUMBERS = [0, 3, 100]
WORDS = ["", "R&D <5%", "a label too long to lie within its item", "é", "참나무"]


def chunked(values, kind):
    """Sliced, with an empty chunk."""
    array = pa.array(values[:1] + values, kind)
    return pa.chunked_array([array[1:3], array[:0], array[3:]])


NUMBER_CONTAINERS = {
    **{
        dtype: lambda values, dtype=dtype: np.array(values, dtype)
        for dtype in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", ">i4", "O"]
    },
    **{
        dtype: lambda values, dtype=dtype: pd.Series(values, dtype=dtype)
        for dtype in ["Int64", "UInt8", "Float64", "category", "int32[pyarrow]"]
    },
    "list": list,
    "tuple": tuple,
    "column": lambda values: np.array(values)[:, np.newaxis],
    "strided": lambda values: np.repeat(values, 2)[::2],
    "unused_categories": lambda values: pd.Categorical(values, [2.5, *NUMBERS]),
    "polars": pl.Series,
    "arrow": lambda values: chunked(values, pa.int16()),
    "arrow_dictionary": lambda values: pa.array(values).dictionary_encode(),
}
WORD_CONTAINERS = {
    **{dtype: lambda values, dtype=dtype: np.array(values, dtype) for dtype in ["U", "O", "T"]},
    **{
        dtype: lambda values, dtype=dtype: pd.Series(values, dtype=dtype)
        for dtype in ["object", "str", "string[python]", "string[pyarrow]", "category"]
    },
    "list": list,
    "tuple": tuple,
    "unused_categories": lambda values: pd.Categorical(values, ["unused", *WORDS[::-1], "x", "y"]),
    "record_field": lambda values: pd.DataFrame({"id": np.int8(0), "label": values}).to_records(
        index=False
    )["label"],
    "frame": lambda values: pd.DataFrame({"label": values}),
    "polars": pl.Series,
    "polars_categorical": lambda values: pl.Series(values, dtype=pl.Categorical),
    "polars_enum": lambda values: pl.Series(values, dtype=pl.Enum([*WORDS[::-1], "x", "y"])),
    "arrow": pa.array,
    "arrow_large": lambda values: chunked(values, pa.large_string()),
    "arrow_view": lambda values: chunked(values, pa.string_view()),
    "arrow_dictionary": lambda values: pa.array(values).dictionary_encode(),
}


def check_counts(names, hold_truth, hold_guess, rows):
    truth, guess = np.random.default_rng(0).integers(0, len(names), (2, rows))
    columns = [
        hold([names[code] for code in codes])
        for hold, codes in [(hold_truth, truth), (hold_guess, guess)]
    ]
    counted = ConfusionMatrix().update(*columns)
    assert counted.labels.tolist() == names
    assert_array_equal(counted.matrix.ravel(), np.bincount(truth * len(names) + guess))
    assert metrics.accuracy_score(*columns) == np.mean(truth == guess)


@pytest.mark.parametrize("container", NUMBER_CONTAINERS)
def test_numbers_in_any_container(container):
    check_counts(NUMBERS, NUMBER_CONTAINERS[container], NUMBER_CONTAINERS[container], 2000)
    check_counts(NUMBERS, list, NUMBER_CONTAINERS[container], 200)


@pytest.mark.parametrize("container", WORD_CONTAINERS)
def test_strings_in_any_container(container):
    check_counts(WORDS, WORD_CONTAINERS[container], WORD_CONTAINERS[container], 140_000)
    check_counts(WORDS, WORD_CONTAINERS[container], np.array, 500)


@pytest.mark.parametrize("dtype", ["U", "S", "T"])
@pytest.mark.parametrize("length", range(1, 36))
def test_strings_that_differ_in_one_character(dtype, length):
    others = ["b"] if dtype == "S" else ["b", "š"]
    names = sorted(
        {
            "a" * place + other + "a" * (length - place - 1)
            for place in range(length)
            for other in ["a", *others]
        }
    )
    labels = np.array(names * 2, dtype)
    assert_array_equal(metrics.confusion_matrix(labels, labels), 2 * np.eye(len(names)))


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series([2**53, 2**53 + 1], dtype="Int64"),
        np.array([-(2**63), 2**63 - 1]),
        np.array([2**63 - 2, 2**63 - 1]),
        np.array([2**64 - 2, 2**64 - 1], "u8"),
        [10**30, 10**30 + 1],
        [1, 2**63 + 5],
        np.array([-128, 127], "i1"),
        np.array([1e17, 2e17]),
        [True, False],
    ],
    ids=repr,
)
def test_extreme_labels_stay_apart(labels):
    assert metrics.accuracy_score(labels, labels[::-1]) == 0
    assert metrics.accuracy_score(labels, labels) == 1
    assert metrics.roc_auc_score(labels, np.argsort(np.array(labels))) == 1


def test_signed_and_unsigned_labels_never_alias():
    counted = ConfusionMatrix().update(
        np.array([-1, 2**53 + 1]), np.array([2**64 - 1, 2**53], "u8")
    )
    assert counted.labels.tolist() == [-1, 2**53, 2**53 + 1, 2**64 - 1]


def test_a_hundred_thousand_classes():
    truth = np.arange(200_000) // 2
    guess = np.where(np.arange(200_000) % 2, truth, (truth + 1) % 100_000)
    assert_array_equal(metrics.f1_score(truth, guess, average=None), np.full(100_000, 0.5))
    assert metrics.cohen_kappa_score(truth, truth, weights="quadratic") == 1
    assert ConfusionMatrix().update(truth, guess).recall("macro") == 0.5


@pytest.mark.parametrize("container", [name for name in WORD_CONTAINERS if name not in ("U", "T")])
def test_a_missing_string_is_named_by_row(container):
    with pytest.raises(ValueError, match=r"y_pred .* row 1 is missing"):
        metrics.accuracy_score(["x", "y", "y"], WORD_CONTAINERS[container](["x", None, "y"]))


@pytest.mark.parametrize(
    "labels",
    [
        [1, None, 0],
        [1, np.nan, 0],
        pd.Series([1, None, 0], dtype="Int64"),
        pd.Series([True, None, False], dtype="boolean"),
        pl.Series([1, None, 0]),
        pa.array([True, None, False]),
        pa.chunked_array([pa.array([5, None, 7]).dictionary_encode()]),
        np.ma.masked_equal([1, 9, 0], 9),
        np.array(["a", None, "b"], np.dtypes.StringDType(na_object=None)),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_other_missing_labels_are_named_by_row(labels):
    with pytest.raises(ValueError, match=r"y_true .* row 1 is missing"):
        metrics.accuracy_score(labels, labels)


@pytest.mark.parametrize(
    ("name", "args", "options", "cause"),
    [
        ("f1_score", ([0, 1], [0, 1, 1]), {}, "y_true has 2 rows but y_pred has 3"),
        ("f1_score", ([], []), {}, "empty"),
        ("f1_score", ([0, 1], ["0", "1"]), {}, "y_true holds numbers, but y_pred holds strings"),
        ("f1_score", ([0, "1"], [0, 1]), {}, "int and str"),
        ("f1_score", ([0, 1], [0.2, 0.9]), {}, r"y_pred is continuous \(0.2 in row 0\)"),
        ("f1_score", ([0] * 9999, [0] * 9998 + [0.5]), {}, "0.5 in row 9998"),
        ("f1_score", ([0, 1], [[0.8, 0.2], [0.1, 0.9]]), {}, "not scores"),
        ("f1_score", ([0, 1], [[0, 1], [1, 0]]), {}, "mix of single labels and multilabel"),
        ("accuracy_score", ([[-1, -1]], [[1, 1]]), {}, "only 0 and 1"),
        ("f1_score", ([0, 1, 2], [0, 1, 2]), {}, "multiclass but average='binary'"),
        ("f1_score", (["a", "b"], ["a", "b"]), {}, "pos_label=1"),
        ("f1_score", ([0, 1], [0, 1]), {"average": "mean"}, "'average'"),
        ("f1_score", ([0, 1], [0, 1]), {"average": None, "labels": ["0"]}, "labels holds strings"),
        ("f1_score", ([0, 1], [0, 1]), {"sample_weight": [1, np.nan]}, "NaN in row 1"),
        ("confusion_matrix", ([0, 1], [0, 1]), {"sample_weight": [0, 0]}, "sums to zero"),
        ("confusion_matrix", ([0, 1], [0, 1]), {"labels": [0, 0]}, "none twice"),
        (
            "log_loss",
            (["spam", "ham"], [[0.9, 0.1], [0.2, 0.8]]),
            {"labels": ["spam", "ham"]},
            "follow the sorted labels.*not sorted",
        ),
        ("log_loss", ([0, 1], [0.5, 1.5]), {}, "1.5 in row 1"),
        ("log_loss", ([0, 1], [-1e-300, 0.5]), {}, "in row 0"),
        ("log_loss", ([0, 1], [0.5, np.nan]), {}, "NaN in row 1"),
        ("log_loss", ([0, 2], [0.5, 0.5]), {"labels": [0, 1]}, r"holds \[2\], not among"),
        ("roc_auc_score", ([0, 1], [0.5, np.inf]), {}, "infinity in row 1"),
        ("roc_auc_score", ([0, 1], [[0.5, 0.5]] * 2), {}, "one score for each row"),
        ("roc_curve", ([0, 1], [0.1, 0.2]), {"sample_weight": [1, -1]}, "-1 in row 1"),
        ("roc_curve", ([1, 2], [0.1, 0.2]), {}, "pos_label is not specified"),
        ("r2_score", ([0, 1], [0, np.nan]), {}, "y_pred contains NaN in row 1"),
    ],
)
def test_bad_input_names_its_cause(name, args, options, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(metrics, name)(*args, **options)


def test_sums_stay_accurate_at_a_hundred_million_rows():
    truth, guess = (np.broadcast_to(np.float32(value), 100_000_000) for value in (0.1, 0))
    error = float(truth[0])
    assert math.isclose(metrics.mean_absolute_error(truth, guess), error, rel_tol=1e-14)
    assert math.isclose(metrics.mean_squared_error(truth, guess), error**2, rel_tol=1e-14)


def test_r2_ignores_an_offset_and_an_outlying_first_row():
    rng = np.random.default_rng(0)
    truth, errors = rng.integers(-999, 999, (2, 100_000)) / 8
    truth[0] = 1e5
    expected = 1 - np.mean(errors**2) / truth.var()
    assert metrics.r2_score(truth + 1e12, truth + 1e12 + errors) == pytest.approx(
        expected, rel=1e-12
    )


def test_an_undefined_metric_warns_at_the_callers_line_under_either_class():
    with pytest.warns(sklearn.exceptions.UndefinedMetricWarning) as caught:
        assert metrics.precision_score([0, 1], [0, 0]) == 0
    assert caught[0].filename == __file__
    assert isinstance(pickle.loads(pickle.dumps(caught[0].message)), UserWarning)
    with warnings.catch_warnings(action="ignore", category=metrics.UndefinedMetricWarning):
        metrics.precision_score([0, 1], [0, 0])


def test_integer_scores_beyond_float64_keep_their_order():
    scores = np.array([2**63 - 2, 2**63 - 1])
    assert metrics.roc_auc_score([0, 1], scores) == 1
    assert_array_equal(metrics.precision_recall_curve([0, 1], scores)[2], scores, strict=True)


@pytest.mark.parametrize("rows", [7, 49, 333, 1000, 50_001])
def test_a_perfect_ranking_scores_exactly_one_and_its_reverse_zero(rows):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = np.append(rng.normal(size=rows), [-1, 1])
        options = {"sample_weight": rng.random(len(x)) if seed % 2 else None}
        assert metrics.roc_auc_score(x > 0, x, **options) == 1
        assert metrics.roc_auc_score(x > 0, x, max_fpr=0.3, **options) == 1
        assert metrics.average_precision_score(x > 0, x, **options) == 1
        assert metrics.roc_auc_score(x > 0, -x, **options) == 0


def test_many_variable_width_strings_do_not_crash_the_sort():
    labels = np.arange(300_000).astype("T")
    assert metrics.accuracy_score(labels, labels) == 1


@pytest.mark.parametrize("normalize", [None, "all"])
def test_no_rows_give_zeros_for_the_labels_listed(normalize):
    matrix = metrics.confusion_matrix([], [], labels=["a", "b"], normalize=normalize)
    assert matrix.tolist() == [[0, 0], [0, 0]]
