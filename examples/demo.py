"""Will a flight leave New York over an hour late? Each kind of model, beside its usual library."""

import time
from collections.abc import Callable
from typing import Any

import lightgbm
import mlcore
import numpy as np
import sklearn.ensemble
import sklearn.tree
from flights import load_flights
from mlcore.inspection import shap_values
from mlcore.metrics import roc_auc_score

BATCH_COPIES, EXPLAINED_ROWS = 10, 5000


def timed(work: Callable[..., Any], *arguments: object, **options: object) -> float:
    """The seconds that the better of two runs took."""
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        work(*arguments, **options)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def show_times(step: str, ours: float, theirs: float) -> None:
    print(f"  {step:24}{ours * 1e3:9.0f} ms{theirs * 1e3:11.0f} ms{theirs / ours:8.1f}x")


def main() -> None:
    flights = load_flights().dropna(subset="late").sample(frac=1, random_state=0)
    # scikit-learn takes only numbers, so every library gets the text and dates as codes.
    codes = {
        name: flights[name].factorize(sort=True)[0]
        for name in ["date", "carrier", "origin", "dest"]
    }
    X = np.ascontiguousarray(flights.drop(columns=["id", "late"]).assign(**codes), np.float32)
    y, rows = (flights["late"] == "yes").to_numpy(int), len(X) * 4 // 5
    batch = np.tile(X[rows:], (BATCH_COPIES, 1))

    tree = {"min_samples_leaf": 50, "random_state": 0}
    forest = {"n_estimators": 30, "min_samples_leaf": 5, "n_jobs": -1, "random_state": 0}
    boosted = lightgbm.LGBMClassifier(verbose=-1)
    contests = [
        (
            "One tree",
            "scikit-learn",
            mlcore.tree.DecisionTreeClassifier(**tree),
            sklearn.tree.DecisionTreeClassifier(**tree),
        ),
        (
            "A forest of 30 trees",
            "scikit-learn",
            mlcore.ensemble.RandomForestClassifier(**forest),
            sklearn.ensemble.RandomForestClassifier(**forest),
        ),
        (
            "100 rounds of boosting",
            "LightGBM",
            mlcore.ensemble.HistGradientBoostingClassifier(early_stopping=False),
            boosted,
        ),
    ]
    print(f"{len(X):,} flights, a fifth held out and repeated {BATCH_COPIES} times for scoring")
    scoring = f"Score {len(batch):,} rows"
    for title, peer, *models in contests:
        print(f"\n{title:26}{'mlcore':>12}{peer:>14}")
        show_times(f"Fit {rows:,} rows", *(timed(each.fit, X[:rows], y[:rows]) for each in models))
        show_times(scoring, *(timed(each.predict_proba, batch) for each in models))
        ours, theirs = (
            roc_auc_score(y[rows:], each.predict_proba(X[rows:])[:, 1]) for each in models
        )
        print(f"  {'Held-out ROC AUC':24}{ours:12.4f}{theirs:14.4f}")

    imported, some = mlcore.import_model(boosted), X[-EXPLAINED_ROWS:]
    print(f"\n{"LightGBM's own model":26}{'mlcore':>12}{'LightGBM':>14}")
    show_times(scoring, *(timed(each.predict_proba, batch) for each in (imported, boosted)))
    seconds = timed(shap_values, imported, some), timed(boosted.predict, some, pred_contrib=True)
    show_times(f"Explain {len(some):,} rows", *seconds)
    gap = np.abs(imported.predict_proba(batch) - boosted.predict_proba(batch)).max()
    print(f"  The probabilities differ by at most {gap:.0e}")


if __name__ == "__main__":
    main()
