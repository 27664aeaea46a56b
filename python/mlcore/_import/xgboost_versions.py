"""The releases of XGBoost whose documents are known, and what a newer one must satisfy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlcore._import.errors import (
    UnsupportedModelError,
    describe_newer_release,
    warn_of_newer_release,
)
from mlcore._import.xgboost_trees import as_int64
from mlcore._model.file import MALFORMED

NEWEST_VERSION = [3, 5]
# Every key of the known releases' models, except for those of objects that are free-form.
KNOWN_KEYS = frozenset(
    """
    base_score base_weights boost_from_average categories categories_nodes categories_segments
    categories_sizes cats default_left enc feature_names feature_segments feature_types gbtree
    gbtree_model_param gradient_booster id iteration_indptr leaf_weights learner
    learner_model_param left_children loss_changes model name num_class num_deleted num_feature
    num_nodes num_parallel_tree num_target num_trees offsets parents right_children
    size_leaf_vector sorted_idx split_conditions split_indices split_type sum_hessian tree_info
    tree_param trees type utf8_bytes values version weight_drop
    """.split()  # noqa: SIM905
)
FREE_FORM_KEYS = ("attributes", "objective")


@contextmanager
def check_version(document: dict[str, Any]) -> Iterator[list[int]]:
    """Yields the version. A newer minor release is read only if its structure is the known one."""
    major, minor, *_ = version = as_int64(document["version"]).tolist()
    if [major, minor] <= NEWEST_VERSION:
        yield version
        return
    newer = describe_newer_release(release := f"XGBoost {major}.{minor}")
    if major > NEWEST_VERSION[0]:
        raise UnsupportedModelError(f"{newer}: upgrade mlcore")
    if unknown := next(_find_unknown_keys(document), None):
        raise UnsupportedModelError(f"{newer}, and has the field {unknown!r}: upgrade mlcore")
    try:
        yield version
    except MALFORMED as error:
        raise UnsupportedModelError(f"{newer}, and reading it failed: {error!r}") from None
    warn_of_newer_release(release)


def _find_unknown_keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key in value.keys() - FREE_FORM_KEYS:
            yield from _find_unknown_keys(value[key]) if key in KNOWN_KEYS else [key]
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for item in value:
            yield from _find_unknown_keys(item)
