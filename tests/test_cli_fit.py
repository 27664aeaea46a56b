"""`mlcore fit` gives a good model by default, and says how good."""

import re

import mlcore
import numpy as np
import pandas as pd
import pytest
from command_line import run
from sklearn import metrics

pytestmark = pytest.mark.usefixtures("workspace")


def noisy(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    return frame.assign(y=(frame["b"] > 0) + rng.normal(size=rows))


def fit(frame, options=""):
    frame.to_parquet("a.parquet")
    return run(f"fit a.parquet --target y -o model {options}").stdout, mlcore.load("model")


def figure(said, line, name):
    return float(re.search(rf"{line}: .*?{name} (-?[\d.]+)", said)[1])


def test_the_default_tree_finds_the_signal_and_ignores_the_noise():
    said, model = fit(noisy(4000))
    test = noisy(20_000, 1)
    assert model.score(test, test["y"]) > 0.19
    assert f"cross-validation: --min-samples-leaf {model.min_samples_leaf} --ccp-alpha" in said
    assert re.search(r"Most important: b (9\d|100)%", said)
    assert figure(said, "Constant", "R2") <= 0 < figure(said, "Held out", "R2")


def test_the_printed_options_give_the_same_tree():
    said, model = fit(noisy(2000).assign(y=lambda frame: frame["y"] + frame["a"]))
    _, again = fit(pd.read_parquet("a.parquet"), re.search("--min-samples-leaf.*", said)[0])
    np.testing.assert_array_equal(again.tree_.threshold, model.tree_.threshold)


@pytest.mark.parametrize("seed", range(4))
def test_pure_noise_is_no_worse_than_a_constant(seed):
    _, model = fit(noisy(1000, seed).drop(columns="b"))
    test = noisy(20_000, 9)
    assert model.score(test, test["y"]) > -0.03


def test_a_rare_class_is_still_ranked():
    def rare(seed):
        frame = noisy(20_000, seed)
        chance = np.where(frame["a"] > 1, 0.018, 0.0012)
        return frame.assign(y=np.random.default_rng(seed + 9).random(len(frame)) < chance)

    test = rare(1)
    assert metrics.roc_auc_score(test["y"], fit(rare(0))[1].predict_proba(test)[:, 1]) > 0.7


@pytest.mark.parametrize("option", ["--ccp-alpha 0", "--min-samples-leaf 1", "--max-depth 99"])
def test_a_limit_on_size_turns_the_search_off(option):
    said, model = fit(noisy(300), option)
    assert (model.get_n_leaves(), "cross-validation" in said) == (300, False)


def test_held_out_scores_are_weighted(held_out_masks):
    frame = noisy(1000).assign(y=lambda frame: frame["y"] > 0.5, w=lambda f: np.exp(2 * f["c"]))
    said, model = fit(frame, "--weight w --max-depth 2")
    (is_held,) = held_out_masks
    rest, held = frame[~is_held], frame[is_held]
    model.fit(rest[list("abcd")], rest["y"], rest["w"])
    likeliest = np.average(rest["y"], weights=rest["w"]) > 0.5
    for line, name, metric, predicted in [
        ("Held out", "accuracy", metrics.accuracy_score, model.predict(held)),
        ("Held out", "ROC AUC", metrics.roc_auc_score, model.predict_proba(held)[:, 1]),
        ("Constant", "accuracy", metrics.accuracy_score, np.full(200, likeliest)),
    ]:
        assert figure(said, line, name) == round(
            metric(held["y"], predicted, sample_weight=held["w"]), 3
        )


@pytest.mark.parametrize("option", ["", "--ccp-alpha cv"])
def test_fit_says_when_there_are_too_few_rows_to_prune(option):
    assert ("not pruned" in fit(noisy(15), option)[0]) == (not option)
