"""LightGBM's boosters, scikit-learn wrappers and text files."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlcore._import.errors import UnsupportedModelError
from mlcore._import.lightgbm_categories import schema_of
from mlcore._import.lightgbm_text import sections_of
from mlcore._import.objectives import Objective, Role, classes_of
from mlcore._import.trees import LinkedTree, boosted_model, categorical_features, set_bits
from mlcore._input.arrays import Array, Floats
from mlcore._model.boosting import Boosting, Reading
from mlcore._model.model import Model

OBJECTIVES = {
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], Objective("identity")
    ),
    **dict.fromkeys(["lambdarank", "rank_xendcg"], Objective("identity")),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], Objective("exp")),
    **dict.fromkeys(["cross_entropy", "xentropy"], Objective("sigmoid")),
    **dict.fromkeys(["cross_entropy_lambda", "xentlambda"], Objective("softplus")),
    "binary": Objective("sigmoid", "two"),
    "multiclass": Objective("softmax", "many"),
    "multiclassova": Objective("sigmoid", "many"),
}
OBJECTIVE_SETTINGS = {"num_class", "sigmoid", "sqrt"}

# LightGBM reads any value up to this size as zero.
ZERO = float(np.float32(1e-35))
# The parts of a split's `decision_type`, and the kinds of value that can be missing.
IS_CATEGORICAL, DEFAULT_LEFT, MISSING_SHIFT = 1, 2, 2
NONE_MISSING, ZERO_MISSING, NAN_MISSING = 0, 1, 2


def from_object(source: Any) -> Model:
    """Like `predict`, `model_to_string` stops at the best iteration."""
    if hasattr(type(source), "model_to_string") and not hasattr(source, "boosters"):
        return from_text(source.model_to_string())
    if not hasattr(type(source), "booster_"):
        raise TypeError(f"Expected a LightGBM booster or estimator, not {type(source).__name__}")
    text = source.booster_.model_to_string()
    if source.get_params().get("pred_early_stop"):
        raise UnsupportedModelError("pred_early_stop is not supported, as it skips trees")
    if hasattr(source, "predict_proba"):
        return from_text(text, "classifier", source.classes_)
    return from_text(text, "regressor")


def from_text(text: str, role: Role = "booster", labels: Array | None = None) -> Model:
    sections = sections_of(text)
    header = sections.header
    name, *settings = header.get("objective", "custom").split(" ")
    objective = Objective.named(name, OBJECTIVES)
    if unknown := {each.partition(":")[0] for each in settings if each} - OBJECTIVE_SETTINGS:
        raise UnsupportedModelError(f"its objective has the unknown setting {min(unknown)!r}")
    trees = list(map(_tree, sections.trees))
    scores = int(header.get("num_tree_per_iteration") or header["num_class"])
    if not 0 < scores <= max(len(trees), 1) or len(trees) % scores:
        raise ValueError("its trees do not make whole iterations")

    scale = float(dict(each.partition(":")[::2] for each in settings).get("sigmoid", 1))
    # A random forest's raw scores are sums. The mean is taken on the way into the link.
    scale /= len(trees) // scores or 1 if "average_output" in header else 1
    classes = classes_of(name, objective, scores, role, labels)
    by_sets = categorical_features(trees)
    reading = Reading(
        lowest_zero=-ZERO,
        rounding="integer_arrays",
        missing_ranges=tuple((index, -ZERO, ZERO) for index in _zero_missing(sections.trees)),
        lowest_codes=tuple((index, math.nextafter(-1, 0)) for index in by_sets),
    )
    boosting = Boosting(
        base_scores=(0.0,) * scores,
        tree_scores=tuple(index % scores for index in range(len(trees))),
        n_classes=tuple(map(len, classes)),
        link="signed_square" if "sqrt" in settings else objective.link,
        scale=scale,
        reading=reading,
    )
    # A wrapper converts objects to float64 before its booster sees them.
    schema = schema_of(sections, by_sets, rounds_objects=role == "booster")
    return boosted_model("LightGBM", trees, boosting, classes, schema)


def _numbers(fields: dict[str, str], key: str, count: int, dtype: type = np.float64) -> Array:
    numbers: Array = np.array(fields[key].split(), dtype) if count else np.zeros(0, dtype)
    if len(numbers) != count:
        raise ValueError(f"a tree has {len(numbers)} values of {key}, and not {count}")
    return numbers


def _tree(fields: dict[str, str]) -> LinkedTree:
    """LightGBM numbers splits and leaves apart. Here the leaves follow the splits."""
    if fields.get("is_linear", "0") != "0":
        raise UnsupportedModelError("linear trees (linear_tree=True) are not supported")
    leaves = int(fields["num_leaves"])
    leaf_values, splits = _numbers(fields, "leaf_value", leaves), leaves - 1

    def of_splits(key: str, dtype: type = np.float64) -> Array:
        return np.concatenate([_numbers(fields, key, splits, dtype), np.zeros(leaves, dtype)])

    def children(key: str) -> Array:
        child = _numbers(fields, key, splits, np.int64)
        return np.concatenate([np.where(child < 0, splits + ~child, child), np.full(leaves, -1)])

    decision, threshold = of_splits("decision_type", np.int64), of_splits("threshold")
    if decision.min() < 0 or decision.max() >> MISSING_SHIFT > NAN_MISSING:
        raise UnsupportedModelError("a tree has an unknown decision_type")
    is_categorical = decision & IS_CATEGORICAL != 0
    # Where training met no missing value, NaN is read as zero.
    has_default = decision >> MISSING_SHIFT != NONE_MISSING
    missing_left = np.where(has_default, decision & DEFAULT_LEFT != 0, threshold >= 0)
    rows = of_splits("internal_count", np.int64)
    rows[splits:] = _numbers(fields, "leaf_count", leaves, np.int64) if splits else 0
    return LinkedTree(
        left=children("left_child"),
        right=children("right_child"),
        feature=of_splits("split_feature", np.int64),
        threshold=_before_zeroing(threshold),
        missing_left=missing_left & ~is_categorical,
        categories=_category_sets(fields, is_categorical, threshold),
        value=np.concatenate([np.zeros(splits), leaf_values]),
        cover=rows,
        rows=rows,
        gain=of_splits("split_gain"),
        number=np.arange(-splits, leaves),
    )


def _before_zeroing(thresholds: Floats) -> Floats:
    """Moves a threshold out of the range that is read as zero, to the side that zero is not on."""
    outside = np.where(thresholds < 0, math.nextafter(-ZERO, -1), ZERO)
    return np.where(np.abs(thresholds) <= ZERO, outside, thresholds)


def _category_sets(
    fields: dict[str, str], is_categorical: Array, thresholds: Floats
) -> dict[int, list[int]]:
    """A categorical split's threshold is the number of its set."""
    nodes = np.flatnonzero(is_categorical).tolist()
    if not nodes:
        return {}
    ends = _numbers(fields, "cat_boundaries", len(nodes) + 1, np.int64).tolist()
    words = _numbers(fields, "cat_threshold", ends[-1], np.uint32)
    if ends != sorted(ends) or ends[0] or thresholds[nodes].tolist() != list(range(len(nodes))):
        raise ValueError("a tree's sets of categories do not match its splits")
    return {
        node: set_bits(words[ends[index] : ends[index + 1]]) for index, node in enumerate(nodes)
    }


def _zero_missing(trees: Sequence[dict[str, str]]) -> list[int]:
    """The features in which zero counts as missing."""
    splits: set[tuple[str, str]] = set()
    for fields in trees:
        columns = (fields.get(key, "").split() for key in ("split_feature", "decision_type"))
        splits.update(zip(*columns, strict=True))
    kinds = {
        (int(feature), int(decision) >> MISSING_SHIFT == ZERO_MISSING)
        for feature, decision in splits
        if not int(decision) & IS_CATEGORICAL
    }
    features = sorted(feature for feature, is_zero_missing in kinds if is_zero_missing)
    if both := [feature for feature in features if (feature, False) in kinds]:
        raise UnsupportedModelError(f"only some trees use zero_as_missing on feature {both[0]}")
    return features
