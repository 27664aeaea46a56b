"""XGBoost's boosters, scikit-learn wrappers, and JSON and UBJSON files."""

import math
from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np

from mlcore._import import ubjson
from mlcore._import.errors import UnsupportedModelError
from mlcore._import.objectives import Objective, Role, classes_of
from mlcore._import.trees import LinkedTree, boosted_model, categorical_features
from mlcore._import.xgboost_categories import schema_of
from mlcore._import.xgboost_trees import as_float32, as_int64, read_tree
from mlcore._import.xgboost_versions import check_version
from mlcore._input.arrays import Array
from mlcore._model.boosting import EXPECTILE_GAP, Boosting, Link, Reading
from mlcore._model.limits import parse_json
from mlcore._model.model import Model

# The releases that changed what a stored model predicts.
FIRST_WITH_RAW_BASE, FIRST_TO_CLIP_BASE, FIRST_TO_SORT_QUANTILES = [1, 3, 1], [3, 2], [3, 4]
FIRST_TO_BOUND_LOG_BASE = [3, 5]
MIN_BASE = np.float32(1e-6)
BOUNDED_LOG_OBJECTIVES = ("count:poisson", "reg:tweedie", "survival:cox")
OBJECTIVES = {
    **dict.fromkeys(
        ["reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"],
        Objective("identity"),
    ),
    **dict.fromkeys(["reg:quantileerror", "reg:linear", "binary:logitraw"], Objective("identity")),
    **dict.fromkeys(["rank:pairwise", "rank:ndcg", "rank:map"], Objective("identity")),
    **dict.fromkeys(
        ["count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"],
        Objective("exp"),
    ),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], Objective("softmax", "many")),
    "reg:normal": Objective("identity"),
    "reg:squaredlog1perror": Objective("expm1"),
    "reg:expectileerror": Objective("cumulative_softplus"),
    "reg:logistic": Objective("sigmoid"),
    "binary:logistic": Objective("sigmoid", "two"),
    "binary:hinge": Objective("step", "two"),
}


class Wrapper(NamedTuple):
    """What a scikit-learn wrapper adds to its booster."""

    role: Role
    labels: Array | None = None
    missing: float | None = None
    """None if it is unknown."""


def from_object(source: Any, missing: float | None) -> Model:
    if hasattr(source, "save_raw"):
        document = ubjson.loads(bytes(source.save_raw("ubj")))
        return from_document(document, missing, Wrapper("booster"))
    if not hasattr(source, "get_booster"):
        raise TypeError(f"Expected an XGBoost booster or estimator, not {type(source).__name__}")
    document = ubjson.loads(bytes(source.get_booster().save_raw("ubj")))
    if callable(source.objective):
        Objective.named("custom", OBJECTIVES)
    if hasattr(source, "predict_proba"):
        return from_document(
            document, missing, Wrapper("classifier", source.classes_, source.missing)
        )
    return from_document(document, missing, Wrapper("regressor", None, source.missing))


def from_document(
    document: dict[str, Any], missing: float | None, wrapper: Wrapper | None = None
) -> Model:
    """A file is scored as whatever saved it would score: a wrapper or a booster."""
    with check_version(document) as version:
        wrapper = wrapper or _wrapper_that_saved(document["learner"]["attributes"])
        if missing is not None:
            wrapper = wrapper._replace(missing=missing)
        return _from_learner(document["learner"], version, wrapper)


def _from_learner(learner: dict[str, Any], version: list[int], wrapper: Wrapper) -> Model:
    model, weights = _trees_and_weights(learner["gradient_booster"])
    name, parameters = learner["objective"]["name"], learner["learner_model_param"]
    objective = Objective.named(name, OBJECTIVES)
    scores = max(int(parameters["num_class"]), int(parameters.get("num_target", 1)))
    if name == "binary:logitraw" and version < FIRST_WITH_RAW_BASE:
        raise UnsupportedModelError(
            "releases of XGBoost disagree on so old a binary:logitraw model"
        )
    if name == "multi:softmax" and wrapper.role == "regressor":
        raise UnsupportedModelError("a regressor with multi:softmax is not supported")
    if name == "reg:quantileerror" and scores > 1 and version >= FIRST_TO_SORT_QUANTILES:
        objective = Objective("sorted")
    if name == "reg:expectileerror" and scores == 1:
        objective = Objective("identity")
    if len(weights) != int(model["gbtree_model_param"]["num_trees"]):
        raise ValueError("some of its trees are missing")
    if not weights:
        raise UnsupportedModelError("the model has no trees")
    stored = list(zip(model["trees"], weights, as_int64(model["tree_info"]).tolist(), strict=True))
    if wrapper.role != "booster" and "best_iteration" in learner["attributes"]:
        del stored[_trees_until(int(learner["attributes"]["best_iteration"]), model, scores) :]
    trees, tree_scores = list[LinkedTree](), list[int]()
    for fields, weight, first_score in stored:
        trees += (copies := read_tree(fields, weight))
        tree_scores += range(first_score, first_score + len(copies))
    if len(trees) < scores:
        raise ValueError("some of its trees are missing")

    classes = classes_of(name, objective, scores, wrapper.role, wrapper.labels)
    by_sets = categorical_features(trees)
    schema = schema_of(learner, model, version, by_sets, wrapper.missing)
    # The schema applies a `missing_code` itself.
    exempt = {} if schema.traits.missing_code is None else schema.features
    reading = Reading(
        absent_is_missing=True,
        rounding="always",
        missing_ranges=_missing_ranges(wrapper.missing, trees, exempt),
        lowest_codes=tuple((index, 0.0) for index in by_sets),
    )
    boosting = Boosting(
        base_scores=_base_scores(parameters["base_score"], name, objective.link, scores, version),
        tree_scores=tuple(tree_scores),
        n_classes=tuple(map(len, classes)),
        link=objective.link,
        reading=reading,
    )
    return boosted_model("XGBoost", trees, boosting, classes, schema)


def _wrapper_that_saved(attributes: dict[str, str]) -> Wrapper:
    """Since XGBoost 2.0, a file has neither the labels nor the value that marks missing ones."""
    if "scikit_learn" not in attributes:
        return Wrapper("booster")
    saved = parse_json(attributes["scikit_learn"])
    if saved.get("_estimator_type") == "classifier" or "classes_" in saved:
        labels = np.array(saved["classes_"]) if "classes_" in saved else None
        return Wrapper("classifier", labels, saved.get("missing"))
    return Wrapper("regressor", None, saved.get("missing"))


def _trees_and_weights(booster: dict[str, Any]) -> tuple[dict[str, Any], list[float]]:
    """DART gives each tree a weight."""
    if booster["name"] not in ("gbtree", "dart"):
        raise UnsupportedModelError(f"the booster {booster['name']!r} is not supported")
    model = booster.get("gbtree", booster)["model"]
    weights = booster.get("weight_drop", model.get("weight_drop", []))
    return model, as_float32(weights).tolist() or [1.0] * len(model["trees"])


def _trees_until(iteration: int, model: dict[str, Any], scores: int) -> int:
    """How many trees there are up to the end of an iteration."""
    if iteration < 0:
        raise ValueError("its best iteration is out of range")
    if "iteration_indptr" in model:
        return int(model["iteration_indptr"][iteration + 1])
    if "num_parallel_tree" not in model["gbtree_model_param"]:
        raise UnsupportedModelError(
            "this release of XGBoost did not record the trees in an iteration, so the best one "
            "cannot be found. Save the booster instead, sliced to that iteration"
        )
    return (iteration + 1) * scores * int(model["gbtree_model_param"]["num_parallel_tree"])


def _base_scores(
    text: str, objective: str, link: Link, scores: int, version: list[int]
) -> tuple[float, ...]:
    """They are stored as predictions, except for softmax. XGBoost converts them in float32."""
    stored, one = as_float32(text.strip("[]").split(",")), np.float32(1)
    with np.errstate(all="ignore"):
        if link == "sigmoid":
            if version >= FIRST_TO_CLIP_BASE:
                stored = stored.clip(MIN_BASE, one - MIN_BASE)
            stored = -np.log(one / stored - one)
        elif link == "exp":
            if version >= FIRST_TO_BOUND_LOG_BASE and objective in BOUNDED_LOG_OBJECTIVES:
                stored = stored.clip(MIN_BASE)
            stored = np.log(stored)
        elif link == "expm1":
            stored = np.log1p(stored)
        elif link == "cumulative_softplus":
            stored = np.broadcast_to(stored, scores)
            gaps = (np.diff(stored) - np.float32(EXPECTILE_GAP)).clip(MIN_BASE)
            stored = np.append(stored[0], gaps + np.log(-np.expm1(-gaps)))
    if link == "exp" and np.isneginf(stored).any():
        raise UnsupportedModelError("a base score of 0 is not supported: it predicts only zeros")
    return tuple(np.broadcast_to(stored, scores).tolist())


def _missing_ranges(
    missing: float | None, trees: list[LinkedTree], exempt: Container[int]
) -> tuple[tuple[int, float, float], ...]:
    if missing is None or math.isnan(missing):
        return ()
    value = float(as_float32([missing])[0])
    tested = np.unique(np.concatenate([tree.feature[tree.left >= 0] for tree in trees]))
    return tuple((index, value, value) for index in tested.tolist() if index not in exempt)
