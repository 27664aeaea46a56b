"""`BoostedTrees*` against the defaults of CatBoost and LightGBM, on tables that were set aside.

None of these tables had a part in choosing our defaults.
"""

import statistics
import time

import catboost
import lightgbm
import pandas as pd
from conftest import duration
from mlcore import ensemble
from small_tables import load
from test_boosting import held_out_loss, kind_of, split_frame

# Each one's R package, name and target, whether that is a class, and columns that give it away.
FROM_R = [
    ("MASS", "Pima.tr", "type", True, []),
    ("modeldata", "meats", "fat", False, ["water", "protein"]),
    ("ISLR", "Auto", "mpg", False, ["name"]),
    ("ISLR", "College", "Grad.Rate", False, []),
    ("mosaicData", "SaratogaHouses", "price", False, []),
    ("modeldata", "cells", "class", True, ["case"]),
    ("AER", "HMDA", "deny", True, []),
    ("ISLR", "Wage", "wage", False, ["logwage"]),
    ("modeldata", "hpc_data", "class", True, []),
    ("modeldata", "stackoverflow", "Remote", True, []),
    ("modeldata", "wa_churn", "churn", True, []),
    ("ggplot2", "txhousing", "median", False, ["volume"]),
    ("modeldata", "hotel_rates", "avg_price_per_room", False, ["arrival_date"]),
    ("AER", "Fertility", "morekids", True, []),
]
FROM_FOLDER = {"mammography": True, "mfeat_factors": True, "covertype": True, "flights": False}


def tables(folder):
    for package, name, target, has_classes, dropped in FROM_R:
        yield name, load(package, name, target).drop(columns=dropped), has_classes
    for name, has_classes in FROM_FOLDER.items() if folder else ():
        yield name, pd.read_parquet(folder / f"{name}.parquet"), has_classes


def with_codes(data):
    """CatBoost takes no missing category, so it gets their codes."""

    def coded(X):
        return X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})

    return data._replace(X=coded(data.X), X_test=coded(data.X_test))


def contender(library, data):
    kind = kind_of(data)
    if library == "mlcore":
        return getattr(ensemble, f"BoostedTrees{kind}")(random_state=0), data
    if library == "LightGBM":
        return getattr(lightgbm, f"LGBM{kind}")(verbose=-1), data
    categorical = list(data.X.select_dtypes("category"))
    options = {"cat_features": categorical, "verbose": 0, "allow_writing_files": False}
    return getattr(catboost, f"CatBoost{kind}")(**options), with_codes(data)


def measure(library, name, table, has_classes):
    """The mean held-out loss and time of fitting. A small table is split three times."""
    results = []
    for seed in range(3 if len(table) < 2000 else 1):
        model, data = contender(library, split_frame(name, table, has_classes, seed))
        start = time.perf_counter()
        model.fit(data.X, data.y)
        seconds = time.perf_counter() - start
        results.append((held_out_loss(model, data), seconds))
    return [statistics.mean(column) for column in zip(*results, strict=True)]


def test_defaults(request, note):
    note("| Table | Rows | Loss | Of CatBoost's | Of LightGBM's | Time | Of CatBoost's |")
    ratios = []
    for name, table, has_classes in tables(request.config.getoption("--data")):
        (loss, seconds), (catboost_loss, catboost_seconds), (lightgbm_loss, _) = (
            measure(library, name, table, has_classes)
            for library in ["mlcore", "CatBoost", "LightGBM"]
        )
        ratios.append((loss / catboost_loss, loss / lightgbm_loss, seconds / catboost_seconds))
        cells = "{:.3f} | {:.3f} | {time} | {:.3f}".format(*ratios[-1], time=duration(seconds))
        note(f"| {name} | {len(table):,} | {loss:.4g} | {cells} |")
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    note("| Geometric mean | | | {:.3f} (1) | {:.3f} (0.95) | | {:.3f} (0.1) |".format(*means))
