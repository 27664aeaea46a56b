"""The data that trees are timed on."""

import json
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import accuracy_score, r2_score

ROWS = 1_000_000
HELD_OUT = 100_000


class Workload(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    classes: int | None

    def quality(self, predicted):
        """Held-out accuracy, or R²."""
        return (accuracy_score if self.classes else r2_score)(self.y_test, np.ravel(predicted))


def _split(name, X, y, classes, rows):
    X = np.ascontiguousarray(X, np.float32)
    return Workload(name, X[:rows], y[:rows], X[rows:], y[rows:], classes)


@cache
def generated(classes):
    if classes is None:
        X, y = make_friedman1(ROWS + HELD_OUT, 28, noise=1, random_state=0)
    else:
        X, y = make_classification(
            ROWS + HELD_OUT,
            28,
            n_informative=14,
            n_redundant=6,
            n_classes=classes,
            n_clusters_per_class=4,
            flip_y=0.05,
            random_state=0,
        )
    return _split(
        f"1M x 28, {f'{classes} classes' if classes else 'regression'}", X, y, classes, ROWS
    )


def real_sets(folder):
    """Each set's name and number of classes."""
    listed = json.loads((folder / "datasets.json").read_text()) if folder else []
    return [(entry["name"], entry["classes"]) for entry in listed]


@cache
def real(folder, name, classes):
    """Shuffled, with categories as codes and a fifth held out."""
    table = pd.read_parquet(folder / f"{name}.parquet").sample(frac=1, random_state=0)
    y = table.pop("target")
    y = pd.factorize(y, sort=True)[0] if classes else y.to_numpy(float)
    for column in table.select_dtypes("category"):
        table[column] = table[column].cat.codes.where(table[column].notna())
    return _split(name, table.to_numpy(np.float32, na_value=np.nan), y, classes, len(y) * 4 // 5)
