"""Whatever the dtype, layout, parameters and data, a call is right or raises a clear error."""

import pickle

import numpy as np
import scipy.sparse
from datasets import make_estimator
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from judge import Judge
from mlcore.tree import export_graphviz, export_rules, export_sql
from numpy.testing import assert_array_equal

DTYPES = st.sampled_from(["f2", "f4", "f8", ">f8", "i1", "u2", "i4", "?"])
PARAMS = {
    "splitter": st.sampled_from(["best", "random"]),
    "max_depth": st.integers(1, 4),
    "min_samples_leaf": st.integers(1, 4),
    "min_weight_fraction_leaf": st.floats(0, 0.5),
    "max_features": st.integers(1, 3),
    "max_leaf_nodes": st.integers(2, 6),
    "ccp_alpha": st.sampled_from([0.01, "cv"]),
    "monotonic_cst": st.lists(st.integers(-1, 1), min_size=3, max_size=3),
    "categorical_features": st.lists(st.integers(0, 2), max_size=2),
}
UNJUDGED = {"splitter", "max_features", "ccp_alpha", "monotonic_cst", "categorical_features"}
REFUSALS = ("monotonic_cst", "sparse input", "sample_weight", "Poisson", "ccp_folds")


@settings(max_examples=500)
@given(
    data=st.data(),
    rows=st.integers(1, 24),
    criterion=st.sampled_from(["gini", "entropy", "squared_error", "absolute_error", "poisson"]),
)
def test_any_fit(data, rows, criterion):
    X = data.draw(arrays.arrays(DTYPES, (rows, 3)))
    y = data.draw(
        arrays.arrays("i8", (rows, data.draw(st.integers(1, 2))), elements=st.integers(0, 2))
    )
    weights = data.draw(
        st.none() | arrays.arrays("f8", rows, elements=st.sampled_from([0, 1e-3, 1, 7]))
    )
    names = data.draw(st.sets(st.sampled_from(sorted(PARAMS)), max_size=3))
    params = {name: data.draw(PARAMS[name]) for name in sorted(names)}
    arrange = data.draw(
        st.sampled_from(
            [np.asarray, np.asfortranarray, lambda X: scipy.sparse.csc_array(X.astype(float))]
        )
    )
    with np.errstate(invalid="ignore"):
        model, arranged, numbers = (
            make_estimator(criterion, random_state=0, **params),
            arrange(X),
            X.astype(float),
        )
        try:
            model.fit(arranged, y, weights)
        except ValueError as error:
            assert any(cause in str(error) for cause in REFUSALS)  # noqa: PT017
            return
        leaves = model.apply(arranged)
    if not names & UNJUDGED:
        Judge(model, numbers, y, weights).check()
    tree, is_kept = model.tree_, np.ones(rows, bool) if weights is None else weights > 0
    assert_array_equal(
        np.bincount(leaves[is_kept], minlength=tree.node_count),
        tree.n_node_samples * (tree.feature < 0),
    )
    assert_array_equal(pickle.loads(pickle.dumps(model)).apply(numbers), leaves)
    assert len(export_rules(model).to_records()) == tree.n_leaves
    assert export_graphviz(model).count("samples") == tree.node_count
    # SQLite reads a truth value with a CASE of its own.
    sql = export_sql(model, dialect="sqlite", output=0).replace("THEN 1 WHEN 'false' THEN 0", "")
    assert sql.count("THEN") == max(tree.n_leaves - 1, 1)
