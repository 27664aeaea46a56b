"""`BoostedTrees*` on rows that are not independent, and on generated tables with known faults."""

import lightgbm
import numpy as np
from generated_tables import GENERATORS, SIZED_GENERATORS
from mlcore import ensemble
from sklearn import metrics
from structured_tables import load_cases
from test_boosting import held_out_loss, kind_of

SEEDS = range(3)
# Each is a quarter above the one before, so every rule by size lies between two neighbours.
ROW_COUNTS = np.geomspace(1000, 212_000, 25).astype(int)
LOSS_FUNCTIONS = {
    "log_loss": metrics.log_loss,
    "squared_error": metrics.root_mean_squared_error,
    "absolute_error": metrics.mean_absolute_error,
    "poisson": metrics.mean_poisson_deviance,
    "gamma": metrics.mean_gamma_deviance,
}


def compute_loss(table, predicted):
    if table.loss == "quantile":
        return metrics.mean_pinball_loss(table.y_test, predicted, alpha=table.quantile)
    return LOSS_FUNCTIONS[table.loss](table.y_test, predicted)


def fit_and_score(table, seed):
    if table.loss == "log_loss":
        model = ensemble.BoostedTreesClassifier(random_state=seed)
        predicted = model.fit(table.X, table.y, table.weights).predict_proba(table.X_test)[:, 1]
    else:
        model = ensemble.BoostedTreesRegressor(
            table.loss, quantile=table.quantile, random_state=seed
        )
        predicted = model.fit(table.X, table.y, table.weights).predict(table.X_test)
    return compute_loss(table, predicted), model.n_iter_


def score_constant(table, y, weights=None):
    """The test loss of the best constant for `y`."""
    level = 0.5 if table.loss == "absolute_error" else table.quantile
    constant = np.average(y, weights=weights) if level is None else np.quantile(y, level)
    return compute_loss(table, np.full(len(table.y_test), constant))


def test_generated_tables(note):
    note(
        "| Generated table | Mean loss | Rounds | Worst, over the training rows' constant (1.02) "
        "| Over the test rows' |"
    )
    for name, generate in GENERATORS.items():
        tables = [generate(np.random.default_rng(seed)) for seed in SEEDS]
        losses, rounds = np.transpose(list(map(fit_and_score, tables, SEEDS, strict=True)))
        fitted = max(losses / [score_constant(each, each.y, each.weights) for each in tables])
        best = max(losses / [score_constant(each, each.y_test) for each in tables])
        note(f"| {name} | {losses.mean():.4g} | {rounds.mean():.0f} | {fitted:.3f} | {best:.3f} |")


def test_more_rows(note):
    note("| Generated table | Worst rise in the loss with a quarter more rows | At rows |")
    for name, generate in SIZED_GENERATORS.items():
        losses = np.zeros(len(ROW_COUNTS))
        for seed in SEEDS:
            table = generate(np.random.default_rng(seed), ROW_COUNTS[-1])
            heads = (table._replace(X=table.X[:count], y=table.y[:count]) for count in ROW_COUNTS)
            losses += [fit_and_score(head, seed)[0] for head in heads]
        ratios = losses[1:] / losses[:-1]
        note(f"| {name} | {ratios.max():.3f} | {ROW_COUNTS[1 + ratios.argmax()]:,} |")


def score_split(data, groups):
    """The losses of LightGBM, of the defaults, and of the defaults with `groups` or `cv="time"`."""
    estimator_class = getattr(ensemble, f"BoostedTrees{kind_of(data)}")
    informed = estimator_class(cv="time" if groups is None else "auto", random_state=0)
    models = [
        getattr(lightgbm, f"LGBM{kind_of(data)}")(verbose=-1).fit(data.X, data.y),
        estimator_class(random_state=0).fit(data.X, data.y),
        informed.fit(data.X, data.y, groups=groups),
    ]
    return [held_out_loss(model, data) for model in models]


def test_structured_tables(request, note):
    note("| Table | Split | Test set | No option, over LightGBM's loss | With groups or cv |")
    ratios = {True: [], False: []}
    for name, is_test_set, splits in load_cases(request.config.getoption("--data")):
        reference, *losses = np.mean([score_split(*split) for split in splits], axis=0)
        ratios[is_test_set].append(pair := np.divide(losses, reference))
        split = "time" if splits[0][1] is None else "group"
        note(f"| {name} | {split} | {'yes' * is_test_set} | {pair[0]:.3f} | {pair[1]:.3f} |")
    for label, pairs in [("test sets", ratios[True]), ("all", ratios[True] + ratios[False])]:
        note(
            "| Median of {} | | | {:.3f} (0.98) | {:.3f} (0.97) |".format(
                label, *np.median(pairs, 0)
            )
        )
        note("| Worst of {} | | | {:.3f} (1.03) | {:.3f} |".format(label, *np.max(pairs, 0)))
