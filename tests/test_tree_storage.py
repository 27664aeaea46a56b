"""A tree cannot be changed, and its pickles last."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from datasets import make_estimator, make_features, make_targets
from mlcore.tree import Tree
from numpy.testing import assert_array_equal

STORED = Path(__file__).parent / "stored"
ARRAYS = [
    "children_right",
    "feature",
    "threshold",
    "missing_go_to_left",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "value",
]


@pytest.fixture(params=[("gini", 3), ("squared_error", None)], ids=str)
def model(request):
    rng = np.random.default_rng(0)
    X = make_features(rng, 40, missing=0.2)
    return make_estimator(request.param[0]).fit(
        X, make_targets(rng, X, request.param[1], outputs=2), rng.random(40)
    )


def restored(state):
    tree = Tree.__new__(Tree)
    tree.__setstate__(state)
    return tree


def test_a_pickle_is_whole(model):
    copy = pickle.loads(pickle.dumps(model))
    for name in ARRAYS:
        assert_array_equal(getattr(copy.tree_, name), getattr(model.tree_, name), strict=True)


def test_a_tree_is_immutable(model):
    with pytest.raises(AttributeError, match="immutable"):
        model.tree_.threshold = None
    for name in ARRAYS:
        with pytest.raises(ValueError, match="read-only"):
            getattr(model.tree_, name)[0] = 1


def test_any_damage_is_noticed(model):
    state = model.tree_.__getstate__()
    nodes = state["nodes"]
    for place in range(len(nodes)):
        flipped = nodes[:place] + bytes([nodes[place] ^ 16]) + nodes[place + 1 :]
        for damaged in (nodes[:place], flipped):
            with pytest.raises(ValueError, match=r"damaged|format"):
                restored(state | {"nodes": damaged})
    with pytest.raises(ValueError, match="labels do not match"):
        restored(state | {"classes": [np.arange(2)]})


def test_a_newer_format_asks_for_an_upgrade(model):
    state = model.tree_.__getstate__()
    newer = state["nodes"].replace(b"tree\0\3", b"tree\0\x63", 1)
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        restored(state | {"nodes": newer})


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_pickles_of_every_released_format_open(version):
    """Each file holds estimators, with their input and what they gave when they were stored."""
    for model, X, predicted, arrays in pickle.loads(
        (STORED / f"format_{version}.pickle").read_bytes()
    ):
        assert_array_equal(model.predict(X), predicted, strict=True)
        for name, expected in arrays.items():
            assert_array_equal(getattr(model.tree_, name), expected, strict=True)
        assert type(model)(**model.get_params()).get_params() == model.get_params()
