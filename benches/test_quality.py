"""Cross-validated quality on the real sets, as read from Parquet. Nothing here is timed."""

from collections import defaultdict

import mlcore.tree
import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import KFold, train_test_split
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

MOST_ROWS = 60_000
LEAF_SIZES = [1, 5, 20, 80, 300]


def encoded(encoder, rest):
    return make_column_transformer(
        (encoder, make_column_selector(dtype_include="category")), remainder=rest
    )


def test_quality(request, real_set, score_table):
    name, classes = real_set
    frame = pd.read_parquet(request.config.getoption("--data") / f"{name}.parquet")
    frame = frame.sample(min(len(frame), MOST_ROWS), random_state=0)
    y = pd.factorize(frame.pop("target"))[0] if classes else frame.pop("target").to_numpy(float)
    measure = {None: "r2", 2: "roc_auc"}.get(classes, "accuracy")

    def tuned(library, encoder=None, **params):
        kind, scores = (
            library.DecisionTreeClassifier if classes else library.DecisionTreeRegressor,
            [],
        )
        for train, test in KFold(3).split(frame):
            X, X_test = frame.iloc[train], frame.iloc[test]
            if encoder:
                X, X_test = encoder.fit_transform(X), encoder.transform(X_test)
            trees = (
                kind(min_samples_leaf=size, random_state=0, **params).fit(X, y[train])
                for size in LEAF_SIZES
            )
            scores.append([get_scorer(measure)(tree, X_test, y[test]) for tree in trees])
        return np.mean(scores, axis=0).max()

    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=200)
    row = {
        "mlcore": tuned(mlcore.tree),
        "scikit-learn, ordinal": tuned(sklearn.tree, encoded(ordinal, "passthrough")),
    }
    has_categories = frame.select_dtypes("category").shape[1] > 0
    row["scikit-learn, one-hot"] = (
        tuned(sklearn.tree, encoded(one_hot, SimpleImputer()))
        if has_categories
        else row["scikit-learn, ordinal"]
    )
    row["mlcore, no pooling"] = tuned(mlcore.tree, min_samples_category=1)
    score_table("Tables")[f"{name} ({measure})"] = row
    if classes:
        score_table("Criteria")[f"{name} ({measure})"] = {
            "gini": row["mlcore"],
            "entropy": tuned(mlcore.tree, criterion="entropy"),
        }


def test_pruning_by_cross_validation(request, real_set, score_table):
    name, classes = real_set
    frame = pd.read_parquet(request.config.getoption("--data") / f"{name}.parquet")
    y = frame.pop("target")
    if name == "flights":
        name, y = "flights, delay over 120 minutes", y > 120
    elif not classes:
        pytest.skip("it has no classes")
    scores = defaultdict(list)
    for seed in range(3):
        X, X_test, y_train, y_test = train_test_split(
            frame, pd.factorize(y)[0], test_size=0.2, random_state=seed
        )
        for kind, alpha in [("unpruned", 0), ("cv", "cv")]:
            tree = mlcore.tree.DecisionTreeClassifier(ccp_alpha=alpha, random_state=0)
            columns = zip(tree.fit(X, y_train).classes_, tree.predict_proba(X_test).T, strict=True)
            areas = [roc_auc_score(y_test == label, p) for label, p in columns if label in y_test]
            scores[f"Accuracy, {kind}"].append(tree.score(X_test, y_test))
            scores[f"ROC AUC, {kind}"].append(np.mean(areas))
    score_table("Pruning")[name] = {column: np.mean(scores[column]) for column in sorted(scores)}
