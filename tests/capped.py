"""Runs jobs under caps on memory, each in a forked child."""

import os
import pickle
import resource
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy.sparse
from mlcore import information, metrics
from mlcore.ensemble import (
    BoostedTreesRegressor,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestRegressor,
)
from mlcore.inspection import shap_values
from mlcore.linear_model import GradientDescentRegressor
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text

# An exit status that no library uses.
MEMORY_ERROR = 77


def make_jobs(rows):
    rng = np.random.default_rng(0)
    scores, flags, distinct = rng.random(rows), rng.random(rows) < 0.5, rng.permutation(rows)
    scattered, X = distinct * 1_000_003, scores.reshape(-1, 4)
    words = distinct[: rows // 4].astype("U8")
    strings, objects = pa.array(words), words.astype(object)
    table = pa.table({"word": strings, "flag": flags[: len(X)], "x": X[:, 0]})
    sparse = scipy.sparse.csr_array(X * (X > 0.5))
    tree = DecisionTreeClassifier(n_jobs=1).fit(X, distinct[: len(X)] % 3).tree_
    by_word = DecisionTreeRegressor(min_samples_category=1, max_depth=2, n_jobs=1)
    by_word.fit(table, X[:, 1])
    stored, f1 = pickle.dumps(tree), partial(metrics.f1_score, average="macro")
    forest = RandomForestRegressor(2, n_jobs=1).fit(X, X[:, 1])
    stored_forest = pickle.dumps(forest)
    return {
        "roc_auc": lambda: metrics.roc_auc_score(flags, scores),
        "roc_curve": lambda: metrics.roc_curve(flags, scores),
        "f1_near": lambda: f1(distinct, distinct),
        "f1_scattered": lambda: f1(scattered, scattered),
        "f1_words": lambda: f1(words, words),
        "f1_arrow": lambda: f1(strings, strings),
        "f1_objects": lambda: f1(objects, objects),
        "f1_string_dtype": lambda: f1(words.astype("T"), words.astype("T")),
        "pairs": lambda: metrics.ConfusionMatrix().update(distinct, distinct[::-1]),
        "table_of_pairs": lambda: metrics.confusion_matrix(distinct % 900, distinct % 899),
        "outputs": lambda: metrics.r2_score(X.T[:2], X.T[2:]),
        "median": lambda: metrics.median_absolute_error(scores, flags, sample_weight=scattered),
        "shap": lambda: [shap_values(tree, X[:40], rows) for rows in (None, X[:3])],
        "gain": lambda: information.information_gain(distinct, flags, sample_weight=scores),
        "medians": lambda: information.split_cost(scores, flags, criterion="absolute_error"),
        "softmax": lambda: information.softmax(scores),
        "fit": lambda: DecisionTreeRegressor().fit(X, X[:, 0] * X[:, 1]),
        "fit_classes": lambda: DecisionTreeClassifier(max_depth=2).fit(X, distinct[: len(X)]),
        "fit_table": lambda: by_word.fit(table, X[:, 1]),
        "fit_sparse": lambda: DecisionTreeRegressor(max_depth=3).fit(sparse, X[:, 0]),
        "fit_cv": lambda: DecisionTreeClassifier(max_depth=4, ccp_alpha="cv").fit(X, X[:, 0] > 0.3),
        "fit_forest": lambda: RandomForestRegressor(2, max_depth=12).fit(X, X[:, 0]),
        "fit_extra": lambda: ExtraTreesClassifier(2, max_depth=12).fit(X, distinct[: len(X)] % 5),
        "boost": lambda: HistGradientBoostingClassifier(max_iter=2).fit(X, distinct[: len(X)] % 3),
        "boost_sparse": lambda: BoostedTreesRegressor("absolute_error", max_iter=2).fit(
            sparse, X[:, 0]
        ),
        "predict_forest": lambda: (forest.predict(X), forest.apply(sparse)),
        "unpickle_forest": lambda: pickle.loads(stored_forest).estimators_,
        "descent": lambda: GradientDescentRegressor().fit(X, X[:, 0]),
        "predict": lambda: (tree.predict(X), tree.predict_proba(sparse)),
        "predict_table": lambda: by_word.predict(table),
        "decision_path": lambda: tree.decision_path(X[: len(X) // 8]),
        "arrays": lambda: (tree.threshold, tree.value, tree.compute_feature_importances()),
        "prune": lambda: tree.pruned(1e-9),
        "export": lambda: (
            export_text(tree, max_depth=2, show_weights=True),
            str(tree.explain(X[:1])),
        ),
        "pickle": lambda: pickle.dumps(tree),
        "unpickle": lambda: pickle.loads(stored),
    }


def ending(job, megabytes):
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return {0: "done", MEMORY_ERROR: "MemoryError"}.get(status, f"crash@{megabytes}")
    status = 2
    try:
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        cap, ballast = in_use + (megabytes << 20), []
        # What the heap has free would otherwise add to the memory to spare.
        resource.setrlimit(resource.RLIMIT_AS, (in_use, cap))
        with suppress(MemoryError):
            while True:
                ballast.append(np.empty(100_000, np.uint8))
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        job()
        status = 0
    except MemoryError:
        status = MEMORY_ERROR
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def main(rows, spare_megabytes):
    """Prints each job's name, and how it ended with each amount of memory to spare."""
    for name, job in make_jobs(rows).items():
        print(f"{name}:{','.join(ending(job, spare) for spare in spare_megabytes)}", flush=True)
