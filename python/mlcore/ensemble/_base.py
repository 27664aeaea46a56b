"""What all the forests share. They hold parameters and fit a Model, which does the rest."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mlcore import _core
from mlcore._errors import checked_count, checked_flag, checked_n_jobs, checked_real, invalid, warn
from mlcore._input.targets import Targets
from mlcore._input.training import Input
from mlcore._model.file import plain
from mlcore._model.model import Model
from mlcore._model_estimator import ModelEstimator
from mlcore._progress import progress_report
from mlcore.ensemble import _out_of_bag
from mlcore.ensemble._sampling import Sampling, checksum, count_draws, draw_seeds
from mlcore.ensemble._warm_start import align_features, align_targets
from mlcore.tree._base import BaseDecisionTree
from mlcore.tree._params import Growth, resolve
from mlcore.tree._tree import Tree

# The forest itself acts on these, so its trees do not take them.
OWN_PARAMETERS = {"class_weight", "n_jobs", "random_state", "verbose"}
OUT_OF_BAG_ATTRIBUTES = ("oob_score_", "oob_decision_function_", "oob_prediction_")

Origin = tuple[dict[str, Any], int | None, int]
"""How a tree was grown: its parameters, its `random_state`, and its `max_features_`."""


class Preparation(NamedTuple):
    """All that growing the trees needs."""

    features: Input
    targets: Targets
    growth: Growth
    sampling: Sampling


class BaseForest(ModelEstimator):
    _tree_class: ClassVar[type[BaseDecisionTree]]

    n_estimators: int
    bootstrap: bool
    oob_score: bool | Callable[[Any, Any], Any]
    max_samples: float | None
    warm_start: bool
    ccp_alpha: float
    random_state: object
    verbose: int
    model_: Model
    _origins: list[Origin]
    _samplings: list[dict[str, Any]] | None
    """The fields of a `Sampling` for each call of `fit`. None if the trees came from elsewhere."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cached_estimators"}

    def _template(self, **params: Any) -> BaseDecisionTree:
        tree = self._tree_class()
        shared = (tree.get_params().keys() & vars(self).keys()) - OWN_PARAMETERS
        return tree.set_params(**{name: getattr(self, name) for name in shared} | params)

    @property
    def estimator(self) -> BaseDecisionTree:
        """An unfitted tree with the forest's parameters."""
        return self._template()

    def fit(self, X: object, y: object, sample_weight: object = None) -> Self:
        """Grows the trees. A fit that fails or is interrupted leaves the estimator as it was.

        X and y are as for a tree. With `bootstrap`, a row's chance of being drawn is in proportion
        to its weight. Rows whose `sample_weight` is zero are left out.
        """
        wanted = checked_count("n_estimators", self.n_estimators, 1)
        alpha, n_jobs = checked_real("ccp_alpha", self.ccp_alpha), checked_n_jobs(self.n_jobs)
        _, wants_oob = self._check_sampling()
        is_warm = checked_flag("warm_start", self.warm_start) and "model_" in vars(self)
        kept = self.model_.n_trees if is_warm else 0
        if wanted < kept:
            raise ValueError(
                f"n_estimators={wanted} must be larger or equal to len(estimators_)={kept} when "
                "warm_start==True"
            )
        seeds = draw_seeds(self.random_state, kept, wanted)
        features, targets, growth, sampling = self._prepare(
            X, y, sample_weight, seeds, self.model_ if is_warm else None
        )
        earlier = self._samplings if is_warm else []
        samplings = None if earlier is None else [*earlier, sampling._asdict()]
        if wants_oob:
            _check_out_of_bag(samplings, targets)

        models = [self.model_] if is_warm else []
        if wanted == kept:
            warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
        else:
            with progress_report(self.verbose) as report:
                trees = _core.fit_forest(
                    features.x, targets, growth, sampling, alpha, n_jobs, report
                )
            models.append(Model(trees, targets.classes, features.schema))
        model = Model.mean_of(models) if is_warm else models[0]
        oob = self._score_oob(model, features, targets, samplings or []) if wants_oob else {}
        origins = self._origins_of(seeds, growth["max_features"])
        self._adopt(model, (self._origins if is_warm else []) + origins, samplings)
        vars(self).update(oob)
        return self

    def _prepare(
        self,
        X: object,
        y: object,
        sample_weight: object,
        seeds: NDArray[np.uint32],
        earlier: Model | None,
    ) -> Preparation:
        has_bootstrap, _ = self._check_sampling()
        reader, is_balanced = self._reader(has_bootstrap)
        features, targets, growth = reader._read(X, y, sample_weight, balances_weights=True)
        if earlier:
            features = align_features(X, features, earlier, checked_n_jobs(self.n_jobs))
            targets = align_targets(targets, earlier)
            growth = resolve(reader, features, targets.count_rows())
        weights = draws = None
        if has_bootstrap:
            if targets.weights is not None:
                _core.check_weights(targets.weights)
                # The caller may later change the weights, and the samples must stay as they were.
                weights = targets.weights.copy()
            rows = targets.count_rows()
            draws = count_draws(
                self.max_samples, rows, rows if weights is None else float(weights.sum())
            )
        sampling = Sampling(seeds, len(targets.y), weights, draws, is_balanced, checksum(targets))
        return Preparation(features, targets, growth, sampling)

    def _origins_of(self, seeds: NDArray[np.uint32], max_features: int) -> list[Origin]:
        params = self.estimator.get_params()
        return [(params, seed, max_features) for seed in seeds.tolist()]

    def _check_sampling(self) -> tuple[bool, bool]:
        """Whether there is a bootstrap, and whether to score the rows that it leaves out."""
        has_bootstrap = checked_flag("bootstrap", self.bootstrap)
        wants_oob = callable(self.oob_score) or checked_flag("oob_score", self.oob_score)
        if not has_bootstrap and self.max_samples is not None:
            raise ValueError("`max_samples` cannot be set if `bootstrap=False`")
        if not has_bootstrap and wants_oob:
            raise ValueError("Out of bag estimation only available if bootstrap=True")
        return has_bootstrap, wants_oob

    def _reader(self, has_bootstrap: bool) -> tuple[BaseDecisionTree, bool]:
        """A tree that reads the input as the forest needs, and whether each sample is balanced."""
        reader = self._template(n_jobs=self.n_jobs, random_state=0)
        if not isinstance(choice := getattr(self, "class_weight", None), str):
            return reader if choice is None else reader.set_params(class_weight=choice), False
        if choice not in ("balanced", "balanced_subsample"):
            expected = "'balanced', 'balanced_subsample', a dict, a list of dicts, or None"
            raise invalid("class_weight", expected, choice)
        if self.warm_start:
            warn(
                f"class_weight={choice!r} is not recommended for warm_start if the data differs "
                "between fits. Pass a dict of weights worked out from all of the data."
            )
        if choice == "balanced_subsample" and has_bootstrap:
            return reader, True
        return reader.set_params(class_weight="balanced"), False

    def _score_oob(
        self, model: Model, features: Input, targets: Targets, samplings: list[dict[str, Any]]
    ) -> dict[str, Any]:
        """The out-of-bag predictions and score, by the names of their attributes."""
        values = _out_of_bag.predict(
            _core.Ensemble([model._nodes]),
            features.x,
            [Sampling(**fields) for fields in samplings],
            checked_n_jobs(self.n_jobs),
        )
        metric = self.oob_score if callable(self.oob_score) else None
        return {
            "oob_decision_function_" if model.classes else "oob_prediction_": values,
            "oob_score_": _out_of_bag.score(values, targets, metric),
        }

    def _adopt(
        self,
        model: Model,
        origins: list[Origin],
        samplings: list[dict[str, Any]] | None = None,
    ) -> Self:
        model = self._with_own_threshold(model)
        for name in ("_cached_estimators", *OUT_OF_BAG_ATTRIBUTES):
            vars(self).pop(name, None)
        self.model_, self.estimator_ = model, self._template()
        self._origins, self._samplings = origins, samplings
        return self._describe_model(model)

    def _saved_attributes(self) -> dict[str, Any]:
        """What a model file keeps besides the parameters and the trees: nothing about each row."""
        return {
            "seeds": [seed for _, seed, _ in self._origins],
            "max_features": [int(max_features) for *_, max_features in self._origins],
            "oob_score": plain(getattr(self, "oob_score_", None)),
        }

    def _restore(self, model: Model, saved: dict[str, Any]) -> Self:
        params = self.estimator.get_params()
        origins = [
            (params, None if seed is None else int(seed), int(max_features))
            for seed, max_features in zip(saved["seeds"], saved["max_features"], strict=True)
        ]
        if not model.combination or len(origins) != model.n_trees:
            raise ValueError("its model is not of its estimator's kind")
        self._adopt(model, origins)
        if (score := saved["oob_score"]) is not None:
            self.oob_score_ = np.array(score) if isinstance(score, list) else score
        return self

    def _fitted(self) -> Model:
        self._check_fitted("model_")
        return self.model_

    @property
    def estimators_(self) -> tuple[BaseDecisionTree, ...]:
        """A copy of each tree as an estimator. To change the forest, assign other trees to this."""
        if "_cached_estimators" not in vars(self):
            self._cached_estimators = tuple(self._unpack_estimators())
        return self._cached_estimators

    @estimators_.setter
    def estimators_(self, estimators: Iterable[BaseDecisionTree]) -> None:
        trees = tuple(estimators)
        is_classifier = hasattr(self, "predict_proba")
        for tree in trees:
            if (
                not isinstance(tree, BaseDecisionTree)
                or hasattr(tree, "predict_proba") != is_classifier
            ):
                raise TypeError(f"A {type(self).__name__} cannot hold {tree!r}")
        self._adopt(Model.mean_of(list(map(Tree.of, trees))), list(map(origin_of, trees)))

    def _unpack_estimators(self) -> Iterator[BaseDecisionTree]:
        model = self._fitted()
        for index, (params, seed, max_features) in enumerate(self._origins):
            tree = self._tree_class(**params | {"random_state": seed})
            yield tree._adopt(Tree.of(model.member(index)), max_features, params["ccp_alpha"])

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The rows that each tree drew, with repeats."""
        self._fitted()
        if self._samplings is None:
            raise AttributeError(
                "estimators_samples_ is unknown, as the trees were loaded, converted or assigned"
            )
        samples: list[NDArray[np.int32]] = []
        for sampling in (Sampling(**fields) for fields in self._samplings):
            if sampling.draws:
                samples.extend(_core.bootstrap_rows(sampling))
            else:
                samples.extend(np.arange(sampling.rows, dtype=np.int32) for _ in sampling.seeds)
        return samples

    def __len__(self) -> int:
        return self._fitted().n_trees

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[BaseDecisionTree]:
        return iter(self.estimators_)

    def apply(self, X: object) -> NDArray[np.intp]:
        """The node number of each row's leaf, in a column for each tree."""
        return self._fitted().apply(X, self.n_jobs)

    def decision_path(self, X: object) -> tuple[Any, NDArray[np.intp]]:
        """A SciPy matrix with 1 for each node that a row passes, and where each tree's start."""
        from scipy.sparse import hstack

        leaves = np.asfortranarray(self.apply(X))
        paths = [
            tree.paths_to(column, self.n_jobs)
            for tree, column in zip(self.model_.trees, leaves.T, strict=True)
        ]
        return hstack(paths, format="csr"), np.cumsum([0, *(path.shape[1] for path in paths)])


def origin_of(tree: Any) -> Origin:
    params = tree.get_params() | {"ccp_alpha": tree.ccp_alpha_}
    seed = params.pop("random_state")
    return params, int(seed) if isinstance(seed, int | np.integer) else None, tree.max_features_


def _check_out_of_bag(samplings: list[dict[str, Any]] | None, targets: Targets) -> None:
    _out_of_bag.check_targets(targets)
    if samplings is None or any(
        fields["checksum"] != samplings[-1]["checksum"] or not fields["draws"]
        for fields in samplings
    ):
        raise ValueError(
            "oob_score needs every tree to have been drawn from these rows, but the earlier trees "
            "were loaded, or fitted on other rows or without a bootstrap"
        )
