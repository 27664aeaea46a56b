"""Generated tables with duplicates, IDs, outliers, rare events and skewed targets."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

TEST_ROW_COUNT = 20_000


class Table(NamedTuple):
    """The test rows are new observations from the same source, without the training rows' fault."""

    X: object
    y: np.ndarray
    X_test: object
    y_test: np.ndarray
    loss: str = "log_loss"
    weights: np.ndarray | None = None
    quantile: float | None = None


def compute_signal(X):
    return X[:, 0] + X[:, 1] * X[:, 2]


def split_rows(X, y, row_count, loss, **options):
    return Table(X[:row_count], y[:row_count], X[row_count:], y[row_count:], loss, **options)


def generate_noisy_classes(rng, row_count=1000, column_count=5, offset=0):
    X = rng.normal(size=(row_count + TEST_ROW_COUNT, column_count))
    return split_rows(X, X[:, 0] + 2 * rng.normal(size=len(X)) > offset, row_count, "log_loss")


def generate_regression(rng, row_count=3000, noise=0.3):
    X = rng.normal(size=(row_count + TEST_ROW_COUNT, 5))
    y = compute_signal(X) + noise * rng.normal(size=len(X))
    return split_rows(X, y, row_count, "squared_error")


def take_rows(table, rows):
    return table._replace(X=table.X[rows], y=table.y[rows])


def generate_duplicates(rng, copy_count=2, jitter=0.0, is_shuffled=True, **options):
    table = generate_noisy_classes(rng, **options)
    rows = np.repeat(np.arange(len(table.y)), copy_count)
    table = take_rows(table, rng.permutation(rows) if is_shuffled else rows)
    return table._replace(X=table.X + jitter * rng.normal(size=table.X.shape))


def generate_discrete_duplicates(rng):
    table = generate_duplicates(rng, column_count=8)
    return table._replace(X=table.X > 0, X_test=table.X_test > 0)


def generate_resampled(rng):
    return take_rows(generate_noisy_classes(rng), rng.integers(1000, size=3000))


def generate_oversampled(rng):
    """The test rows are balanced in the same way."""
    table = generate_noisy_classes(rng, offset=3)

    def balance_classes(y):
        return np.concatenate([np.flatnonzero(~y), rng.choice(np.flatnonzero(y), (~y).sum())])

    test_rows = balance_classes(table.y_test)
    table = table._replace(X_test=table.X_test[test_rows], y_test=table.y_test[test_rows])
    return take_rows(table, rng.permutation(balance_classes(table.y)))


def generate_patients(rng, is_shuffled=False, visit_count=5, patient_count=600):
    """Each patient has one label. The test rows are of other patients."""
    patients = np.repeat(np.arange(patient_count + 2000), visit_count)
    y = (rng.random(patients[-1] + 1) < 0.5)[patients]
    numbers = {name: 0.9 * y + rng.normal(size=len(y)) for name in ("first", "second")}
    X = pd.DataFrame({"patient": [f"p{patient}" for patient in patients], **numbers})
    table = split_rows(X, y, patient_count * visit_count, "log_loss")
    rows = rng.permutation(len(table.y)) if is_shuffled else np.arange(len(table.y))
    return table._replace(X=table.X.iloc[rows], y=table.y[rows])


def generate_shops(rng, is_sorted=False, has_new_shops=False):
    """200 shops have effects of their own."""
    shops = rng.integers(200, size=3000 + TEST_ROW_COUNT)
    shops[3000:] += 200 * has_new_shops
    shops[:3000] = np.sort(shops[:3000]) if is_sorted else shops[:3000]
    x = rng.normal(size=len(shops))
    X = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "x": x})
    y = rng.normal(size=400)[shops] + np.sin(2 * x) + rng.normal(size=len(x))
    return split_rows(X, y, 3000, "squared_error")


def generate_item_slopes(rng):
    items, x = rng.integers(100, size=(count := 1400 + TEST_ROW_COUNT)), rng.normal(size=count)
    X = pd.DataFrame({"item": [f"i{item}" for item in items], "x": x})
    y = x * rng.choice([-1, 1], 100)[items] + 0.3 * rng.normal(size=count)
    return split_rows(X, y, 1400, "squared_error")


def generate_counts(rng):
    """Each of 64 cells has a row for each class, weighted by its count."""
    cells = rng.integers(64, size=2 * TEST_ROW_COUNT)
    y = rng.random(len(cells)) < rng.uniform(0.2, 0.8, 64)[cells]
    keys, counts = np.unique(2 * cells[:TEST_ROW_COUNT] + y[:TEST_ROW_COUNT], return_counts=True)

    def make_frame(cells):
        levels = np.array(list("abcd"))
        return pd.DataFrame({f"x{digit}": levels[cells // 4**digit % 4] for digit in range(3)})

    test = make_frame(cells[TEST_ROW_COUNT:]), y[TEST_ROW_COUNT:]
    return Table(make_frame(keys // 2), keys % 2 == 1, *test, weights=counts)


def generate_sorted(rng, key, generate=generate_regression, **options):
    table = generate(rng, **options)
    return take_rows(table, np.argsort(table.y if key == "y" else table.X[:, key], kind="stable"))


def generate_outlier(rng, loss, value, row_count=3000):
    table = generate_regression(rng, row_count)._replace(loss=loss)
    table.y[rng.integers(row_count)] += value
    return table


def generate_skewed(rng, loss, row_count=1000):
    table = generate_regression(rng, row_count)
    return table._replace(y=np.exp(2 * table.y), y_test=np.exp(2 * table.y_test), loss=loss)


def generate_high_quantile(rng):
    X = rng.normal(size=(3000 + TEST_ROW_COUNT, 5))
    y = np.exp(5 + 1.5 * X[:, 0] + 0.3 * rng.normal(size=len(X)))
    return split_rows(X, y, 3000, "quantile", quantile=0.99)


def generate_claims(rng, row_count, has_amounts=False):
    """Rare events, beside a column of 300 categories that is noise."""
    x = rng.normal(size=(count := row_count + 10 * TEST_ROW_COUNT))
    X = pd.DataFrame({"x": x, "noise": pd.Categorical(rng.integers(300, size=count))})
    y = rng.poisson(0.05 * np.exp(0.5 * x)).astype(float)
    return split_rows(X, y * rng.lognormal(7, 1, count) if has_amounts else y, row_count, "poisson")


def generate_rare_cluster(rng):
    """One row in 200 is positive, and lies ten standard deviations from the others."""
    X = rng.normal(size=(2000 + TEST_ROW_COUNT, 5))
    y = np.arange(len(X)) % 200 == 0
    X[y, 0] += 10
    return split_rows(X, y, 2000, "log_loss")


GENERATORS: dict[str, Callable[..., Table]] = {
    "one copy": generate_noisy_classes,
    "two copies": generate_duplicates,
    "two copies, discrete": generate_discrete_duplicates,
    "resampled": generate_resampled,
    "oversampled": generate_oversampled,
    "near copies, in order": partial(
        generate_duplicates, copy_count=5, jitter=0.05, is_shuffled=False
    ),
    **{
        f"{count} near copies, jitter {jitter}, {column_count} columns": partial(
            generate_duplicates, copy_count=count, jitter=jitter, column_count=column_count
        )
        for count, jitter, column_count in [
            (5, 0.05, 5),
            (2, 0.05, 5),
            (20, 0.05, 5),
            (5, 0.15, 5),
            (5, 0.01, 2),
            (3, 0.2, 40),
        ]
    },
    "patients, in order": generate_patients,
    "patients, shuffled": partial(generate_patients, is_shuffled=True),
    "60 patients of 100 rows": partial(
        generate_patients, is_shuffled=True, visit_count=100, patient_count=60
    ),
    "shops": generate_shops,
    "shops, sorted": partial(generate_shops, is_sorted=True),
    "new shops": partial(generate_shops, has_new_shops=True),
    "slope by item": generate_item_slopes,
    "counts as weights": generate_counts,
    "regression": generate_regression,
    "regression, sorted by y": partial(generate_sorted, key="y"),
    "regression, sorted by a feature": partial(generate_sorted, key=0),
    "sorted by class": partial(generate_sorted, key="y", generate=generate_noisy_classes),
    "outlier, absolute error": partial(generate_outlier, loss="absolute_error", value=999_999),
    **{
        f"outlier of {value:,}": partial(generate_outlier, loss="squared_error", value=value)
        for value in (30, 1000, 999_999)
    },
    "skewed, gamma": partial(generate_skewed, loss="gamma"),
    "skewed, poisson": partial(generate_skewed, loss="poisson"),
    "skewed, squared error": partial(generate_skewed, loss="squared_error"),
    "quantile 0.99": generate_high_quantile,
    "claim amounts": partial(generate_claims, row_count=20_000, has_amounts=True),
    "12 rows of noisy classes": partial(generate_noisy_classes, row_count=12),
    "50 rows of noisy classes": partial(generate_noisy_classes, row_count=50),
    "rare cluster": generate_rare_cluster,
}
# Tables that take any row count.
SIZED_GENERATORS = {
    "noisy classes": generate_noisy_classes,
    "regression": generate_regression,
    "claim counts": generate_claims,
}
