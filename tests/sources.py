"""Data and awkward rows for judging an imported model by the library that fitted it."""

import numpy as np
import pandas as pd

ODD_VALUES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-36, -1e-36, 1e-50, -1e-50, -999.0, 1e300]
ODD_CODES = [-1, -0.5, 0.5, 2.7, 3 - 1e-12, 63, 64, 500, 2.0**24, 2.0**31, 2.0**32]
CODES = 5
"""The column of `numbers` that can be categories."""


def numbers(seed, rows=400, missing=0.1):
    """Features of several shapes, and a signal that depends on them all."""
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [
            rng.normal(size=rows),
            rng.integers(-2, 3, rows),
            rng.lognormal(0, 6, rows) * (rng.random(rows) < 0.6),
            2.0**24 + rng.integers(0, 40, rows),
            rng.random(rows).round(1),
            rng.integers(0, rng.choice([4, 12, 90]), rows),
        ]
    )
    parts = [X[:, 0], X[:, 1] == 0, X[:, 2] > 1, X[:, 3] % 8 > 3, 2 * X[:, 4], X[:, CODES] % 3]
    signal = sum(parts) + rng.normal(size=rows) / 2
    for column in (0, 2, CODES):
        is_missing = rng.random(rows) < missing
        X[is_missing, column] = np.nan
        signal[is_missing] += rng.normal()
    return X, signal


def target(signal, kind):
    """`kind` is a number of classes, "share", "positive" or "any"."""
    shares = (signal.argsort().argsort() + 0.5) / len(signal)
    if isinstance(kind, int):
        return (shares * kind).astype(int)
    return {"share": shares, "positive": 5 * shares, "any": signal - 3}[kind]


def awkward_rows(X, splits, odd_values=ODD_VALUES):
    """X, and rows on each (feature, threshold) and one step either side, in both widths."""
    cells = [(feature, value) for feature in range(X.shape[1]) for value in odd_values] * 3
    cells += [(CODES, code) for code in ODD_CODES] * 3
    with np.errstate(over="ignore"):
        for feature, threshold in sorted(set(splits)):
            single = np.float32(threshold)
            singles = np.float64([single, *np.nextafter(single, np.float32([-np.inf, np.inf]))])
            # Rounding to float32 changes its mind halfway between two of them.
            for value in [threshold, *singles, *(singles[0] + singles[1:]) / 2]:
                cells += [(feature, near) for near in np.nextafter(value, [-np.inf, value, np.inf])]
    rows = X[np.random.default_rng(0).integers(0, len(X), len(cells))]
    features, values = zip(*cells, strict=True)
    rows[np.arange(len(rows)), list(features)] = values
    return np.vstack([X, rows])


def singles(X):
    with np.errstate(over="ignore"):
        return X.astype(np.float32)


def frame(seed=0, rows=600):
    """Categories whose codes are not in the order of their values, among other columns."""
    rng = np.random.default_rng(seed)

    def drawn(categories):
        return pd.Categorical.from_codes(rng.integers(-1, len(categories), rows), categories)

    X = pd.DataFrame(
        {
            "unit price": rng.normal(size=rows),
            "shop": drawn([30, 10, 20]),
            "member": rng.random(rows) < 0.5,
            "job": drawn(["vet", "cook", "Cook", "pilot's", *(f"job {n}" for n in range(8))]),
            "visits": rng.integers(0, 50, rows),
        }
    )
    parts = [
        X["unit price"],
        X["shop"] == 10,
        X["member"],
        X["job"].cat.codes % 3,
        X["visits"] / 20,
    ]
    return X, np.asarray(sum(part.astype(float) for part in parts))


def with_other_codes(X):
    """The same values in a frame whose categories are in another order."""
    columns = X.select_dtypes("category")
    return X.assign(
        **{name: X[name].cat.reorder_categories(X[name].cat.categories[::-1]) for name in columns}
    )


def predictions(model, X):
    """What a booster's `predict` gives: numbers, or probabilities."""
    if not model.classes:
        return model.predict(X)
    shares = model.predict_proba(X)
    return shares[:, 1] if len(model.boosting.base_scores) == 1 else shares
