"""The fitted model: what files, the command line, Dask and exports work with."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from mlcore._core import Ensemble, Nodes
from mlcore._errors import checked_n_jobs
from mlcore._input.arrays import READABLE, Array, Floats
from mlcore._input.coded_schema import CodedSchema
from mlcore._input.empty_columns import EmptyColumnMonitor
from mlcore._input.feature import Feature
from mlcore._input.names import ColumnNames
from mlcore._input.offsets import read_offset
from mlcore._input.schema import CoreInput, Schema
from mlcore._input.text_formats import TextFormats
from mlcore._model import file
from mlcore._model.boosting import Boosting
from mlcore._model.source import Source
from mlcore._model.structure import Immutable, TreeStructure, frozen
from mlcore._model.threshold import Threshold
from mlcore._model.wrappers import unwrapped

ONE_TREE_NEEDED = (
    "This needs one tree, but got an ensemble. Take a forest's estimators_, or "
    "Model.member(index). mlcore.Model loads and scores a whole ensemble."
)
# An array of fewer rows is checked for drift only once in this many calls.
CHECK_INTERVAL = 16
IMPORTABLE_MODULES = (
    "lightgbm.",
    "xgboost.",
    "sklearn.tree.",
    "sklearn.ensemble._forest",
    "sklearn.ensemble._gb",
    "sklearn.ensemble._hist_gradient_boosting",
)


class Model(Immutable):
    """An immutable fitted tree, forest or boosted model. Scoring one needs no scikit-learn.

    `classes` has each output's sorted labels, and is empty for regression. `feature_names` has a
    table's column names, or is None. `schema` matches new rows with the model's features.
    `boosting` tells how a boosted model's trees combine, and is None for any other.
    `probability_threshold` is None, or the `probability` and `class_index` from `with_threshold`.
    """

    __module__ = "mlcore"

    classes: tuple[Array, ...]
    feature_names: tuple[str, ...] | None
    schema: Schema
    boosting: Boosting | None
    probability_threshold: Threshold | None
    _source: Source | None
    _nodes: Nodes | Ensemble
    _call_counter: Iterator[int]
    _labels: Array
    """Every output's labels in turn. Outputs of different kinds keep them as objects."""

    def __init__(
        self,
        nodes: Nodes | Ensemble,
        classes: Sequence[Array],
        schema: Schema,
        boosting: Boosting | None = None,
        source: Source | None = None,
        threshold: Threshold | None = None,
    ) -> None:
        if boosting is not None:
            nodes = Ensemble([nodes]).boosted(boosting)
        # Any number may be a code, where a library reads numbers as codes.
        coded = dict(boosting.reading.lowest_codes) if boosting else {}
        if [np.shape(labels) for labels in classes] != [(count,) for count in nodes.n_classes]:
            raise ValueError("the tree is damaged: its labels do not match its classes")
        if schema.names.texts is not None and len(schema.names.texts) != nodes.n_features:
            raise ValueError("the tree is damaged: its names do not match its features")
        if any(
            highest >= len(schema[feature].categories or ())
            for feature, highest in nodes.highest_categories().items()
            if feature not in coded or schema[feature].categories is not None
        ) or not all(0 <= index < nodes.n_features for index in schema.features):
            raise ValueError("the tree is damaged: its categories do not match its splits")
        if source and not source.fits(_node_counts(nodes), len(nodes.tested_features())):
            raise ValueError("the tree is damaged: its source does not match its nodes")
        if threshold and (nodes.n_classes != [2] or not threshold.is_valid):
            raise ValueError("the tree is damaged: its threshold is not one between two classes")
        is_mixed = len({labels.dtype.kind for labels in classes}) > 1
        vars(self).update(
            _nodes=nodes,
            schema=schema,
            boosting=boosting,
            probability_threshold=threshold,
            _source=source,
            _call_counter=itertools.count(),
            _labels=np.concatenate(classes or [np.zeros(0)], dtype=object if is_mixed else None),
            classes=tuple(frozen(np.array(labels)) for labels in classes),
            feature_names=schema.names.strings,
        )

    @classmethod
    def of(cls, model: Any) -> Self:
        """A fitted estimator's model, or the model itself.

        The estimator may be inside one of scikit-learn's search objects or threshold wrappers.
        """
        ours = unwrapped(model, require_ours)
        fitted: Model = ours if isinstance(ours, Model) else ours._fitted()
        if isinstance(fitted, cls):
            return fitted
        threshold = fitted.probability_threshold
        return cls(fitted._nodes, fitted.classes, fitted.schema, threshold=threshold)

    @classmethod
    def load(cls, path: file.PathLike) -> Self:
        """The model in a file that `mlcore.save` wrote."""
        with file.reading(path) as (state, _):
            model = Model.from_state(state)
        return cls.of(model)

    @staticmethod
    def mean_of(models: Sequence[Model]) -> Model:
        """A forest of all the trees of these models, which must share features and classes."""
        if not models:
            raise ValueError("A forest needs at least one tree")
        if any(model.boosting for model in models):
            raise ValueError("Boosted models cannot be averaged")
        first, *others = models
        for other in others:
            if not first.schema.reads_alike(other.schema):
                raise ValueError("The trees differ in their features' names, kinds or categories")
            if not are_same_classes(first.classes, other.classes):
                raise ValueError("The trees differ in their classes")
        return Model(Ensemble([model._nodes for model in models]), first.classes, first.schema)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The model whose `__getstate__` gave this."""
        model = cls.__new__(cls)
        model.__setstate__(state)
        return model

    def __repr__(self) -> str:
        return f"<Model of {self.n_trees} tree{'s' * (self.n_trees > 1)}>"

    # Pickles from every release must load. A key that an older one lacks has a default.
    def __getstate__(self) -> dict[str, Any]:
        return {
            "nodes": self._nodes.to_bytes(),
            "classes": self.classes,
            "feature_names": self.schema.names.texts,
            "names_were_strings": self.schema.names.were_strings,
            "features": {
                index: feature.fields() for index, feature in self.schema.features.items()
            },
            "text_formats": asdict(self.schema.text_formats),
            "boosting": self.boosting and asdict(self.boosting),
            "source": self._source and self._source.state(),
            "threshold": self.probability_threshold and tuple(self.probability_threshold),
            "codes": self.schema.state() if isinstance(self.schema, CodedSchema) else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = state["nodes"]
        nodes = (
            Ensemble.from_bytes(stored) if isinstance(stored, list) else Nodes.from_bytes(stored)
        )
        # Format 1 had only numbers, and before format 3 all names were strings.
        features = {index: Feature(*fields) for index, fields in state.get("features", {}).items()}
        names = ColumnNames(state["feature_names"], state.get("names_were_strings", True))
        formats = TextFormats(**state.get("text_formats", {}))
        schema = Schema(nodes.n_features, names, features, formats)
        # Before format 5, no model was boosted or imported, or had a threshold.
        codes, boosting, source = state.get("codes"), state.get("boosting"), state.get("source")
        type(self).__init__(
            self,
            nodes,
            state["classes"],
            CodedSchema.from_state(schema, codes) if codes else schema,
            Boosting.from_state(boosting) if boosting else None,
            Source(**source) if source else None,
            Threshold(*state["threshold"]) if state.get("threshold") else None,
        )

    def with_threshold(self, threshold: float | None, *, pos_label: object = None) -> Self:
        """A copy that predicts the second of two classes where its probability is at least this.

        `pos_label` may name the first class instead. None gives back the likelier class.
        """
        checked = (
            None if threshold is None else Threshold.checked(threshold, pos_label, self.classes)
        )
        copy = object.__new__(type(self))
        # What a tree has worked out for its rules holds its old predictions.
        shared = {name: value for name, value in vars(self).items() if name != "_rule_book"}
        vars(copy).update(shared, probability_threshold=checked)
        return copy

    def _with_schema(self, schema: Schema) -> Model:
        threshold = self.probability_threshold
        return Model(self._nodes, self.classes, schema, self.boosting, self._source, threshold)

    @cached_property
    def _ensemble(self) -> Ensemble:
        return self._nodes if isinstance(self._nodes, Ensemble) else Ensemble([self._nodes])

    @cached_property
    def trees(self) -> tuple[TreeStructure, ...]:
        """Each tree's nodes, as the arrays that a `Tree` has."""
        return tuple(TreeStructure(self._tree(index)) for index in range(self.n_trees))

    def member(self, index: int) -> Model:
        """A model of just one of the trees. A boosted model's predicts what that tree adds."""
        nodes, source = self._tree(index), self._source and self._source.of_tree(index)
        if self.boosting is None:
            threshold = None if self.combination else self.probability_threshold
            return Model(nodes, self.classes, self.schema, None, source, threshold)
        return Model(nodes, [], self.schema, self.boosting.of_one_tree(), source)

    def _tree(self, index: int) -> Nodes:
        if not -self.n_trees <= index < self.n_trees:
            raise IndexError(f"The model has {self.n_trees} trees, so there is no tree {index}")
        nodes = self._nodes
        return nodes.tree(index % self.n_trees) if isinstance(nodes, Ensemble) else nodes

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return len(self._nodes) if isinstance(self._nodes, Ensemble) else 1

    @property
    def n_leaves(self) -> int:
        """The number of leaves in all the trees."""
        return (sum(_node_counts(self._nodes)) + self.n_trees) // 2

    @property
    def combination(self) -> Literal["mean", "sum"] | None:
        """ "mean" for a forest, "sum" for a boosted model, and None for a lone tree."""
        if isinstance(self._nodes, Ensemble):
            return "sum" if self.boosting else "mean"
        return None

    def feature_importances(self) -> Floats:
        """Each feature's share of the decrease in impurity, averaged over the trees that split.

        For a boosted model, it is the share of all the splits' gain.
        """
        return self._shares.copy()

    @cached_property
    def _shares(self) -> Floats:
        importances = self._nodes.importances()
        if self._source is not None and self._source.gains is not None:
            importances[list(self.tested_features)] = self._source.gains
        return importances / (float(importances.sum()) or 1.0)

    @property
    def n_features(self) -> int:
        """The number of features that it was fitted on."""
        return self._nodes.n_features

    @property
    def n_outputs(self) -> int:
        """The number of columns of y."""
        return self._nodes.n_outputs

    @cached_property
    def n_classes(self) -> NDArray[np.intp]:
        """Each output's number of classes; 1 for regression."""
        return frozen(np.array(self._nodes.n_classes or [1] * self.n_outputs, dtype=np.intp))

    @property
    def max_n_classes(self) -> int:
        """The most classes in any output."""
        return int(self.n_classes.max())

    @cached_property
    def categories(self) -> Mapping[int, tuple[Any, ...]]:
        """The categories, by feature. If they are ordered, thresholds compare their indices."""
        features = self.schema.features.items()
        return MappingProxyType(
            {
                index: feature.categories
                for index, feature in features
                if feature.categories is not None
            }
        )

    @cached_property
    def tested_features(self) -> tuple[int, ...]:
        """The indices of the features that some node tests. Scoring reads no others."""
        return tuple(self._nodes.tested_features())

    @property
    def prediction_dtype(self) -> np.dtype[Any]:
        """The dtype of what `predict` returns."""
        return self._labels.dtype

    @property
    def offset_replaces_base_score(self) -> bool:
        """Whether an `offset` replaces the base score, as in XGBoost. Otherwise it adds to it."""
        return self._source is not None and self._source.library == "XGBoost"

    @cached_property
    def _empty_columns(self) -> EmptyColumnMonitor:
        nodes = self._nodes
        return EmptyColumnMonitor(
            self.schema,
            self.tested_features,
            lambda: Ensemble([nodes]).estimate_present_fractions(),
        )

    def _read(self, X: object, n_jobs: int | None) -> CoreInput:
        schema = self.schema
        if type(X) is np.ndarray and X.ndim == 2 and X.dtype in READABLE and schema.takes_any_array:
            x: CoreInput = X
        else:
            x = schema.read(X, self.tested_features, checked_n_jobs(n_jobs))
        # Checking each single row would add a third to its time.
        if next(self._call_counter) % CHECK_INTERVAL == 0 or x is not X or len(x) >= CHECK_INTERVAL:
            self._empty_columns.check(x)
            schema.check_markers(x, self.tested_features)
        return x

    def apply(self, X: object, n_jobs: int | None = None) -> NDArray[np.intp]:
        """The node number of each row's leaf. An ensemble gives a column for each tree.

        An imported model numbers its leaves as its library does.
        """
        leaves = self._nodes.apply(self._read(X, n_jobs), checked_n_jobs(n_jobs))
        return leaves if self._source is None else self._source.renumbered(leaves)

    def predict_raw(self, X: object, n_jobs: int | None = None, *, offset: object = None) -> Floats:
        """A boosted model's scores before its link. Other models give their means or fractions.

        `offset` is for a boosted model, and has the shape of its raw scores. It is LightGBM's
        `init_score` or XGBoost's `base_margin`.
        """
        nodes, base_scores = self._nodes, () if offset is None else self._require_base_scores()
        score = nodes.predict_raw if isinstance(nodes, Ensemble) else nodes.predict_values
        raw = score(self._read(X, n_jobs), checked_n_jobs(n_jobs))
        if offset is not None:
            if self.offset_replaces_base_score:
                raw -= base_scores
            raw += read_offset(offset, raw.shape)
        return raw

    def predict(self, X: object, n_jobs: int | None = None, *, offset: object = None) -> Array:
        """Each row's label, or its predicted number. Outputs get a column each.

        The label is the most probable, unless the model has a threshold. See `predict_raw` for
        `offset`.
        """
        if offset is not None:
            return self._predict_from_raw(self.predict_raw(X, n_jobs, offset=offset), n_jobs)
        if not self.classes:
            return self._nodes.predict_values(self._read(X, n_jobs), checked_n_jobs(n_jobs))
        labels = self._labels
        if self.probability_threshold:
            return labels.take(self.predict_class_indices(X, n_jobs))
        x, n_jobs = self._read(X, n_jobs), checked_n_jobs(n_jobs)
        if labels.dtype not in READABLE:
            return labels.take(self._nodes.predict_labels(x, np.arange(len(labels)), n_jobs))
        predicted = self._nodes.predict_labels(x, labels, n_jobs)
        return predicted.view(np.bool_) if labels.dtype.kind == "b" else predicted

    def predict_class_indices(
        self, X: object, n_jobs: int | None = None, *, offset: object = None
    ) -> Array:
        """As `predict`, with each label as its index in its output's `classes`."""
        self._require_classes()
        if offset is not None or self.probability_threshold:
            return self._find_class_indices(self.predict_raw(X, n_jobs, offset=offset), n_jobs)
        indices = np.concatenate([np.arange(count) for count in self.n_classes])
        return self._nodes.predict_labels(self._read(X, n_jobs), indices, checked_n_jobs(n_jobs))

    def predict_proba(
        self, X: object, n_jobs: int | None = None, *, offset: object = None
    ) -> Floats | list[Floats]:
        """Each row's class probabilities, in a list if there are several outputs.

        See `predict_raw` for `offset`.
        """
        self._require_classes()
        if offset is None:
            values = self._nodes.predict_values(self._read(X, n_jobs), checked_n_jobs(n_jobs))
        else:
            values = self._apply_link(self.predict_raw(X, n_jobs, offset=offset), n_jobs)
        return values if len(self.classes) == 1 else self._split_outputs(values)

    def predict_indices_and_proba(
        self, X: object, n_jobs: int | None = None, *, offset: object = None
    ) -> tuple[Array, Floats | list[Floats]]:
        """`predict_class_indices` and `predict_proba`, from one pass over the trees."""
        self._require_classes()
        raw = self.predict_raw(X, n_jobs, offset=offset)
        values, threshold = self._apply_link(raw, n_jobs), self.probability_threshold
        indices = (
            threshold.class_indices(values) if threshold else self._find_class_indices(raw, n_jobs)
        )
        return indices, values if len(self.classes) == 1 else self._split_outputs(values)

    def _slice_trees(self, trees: slice) -> Model:
        """A boosted model of some consecutive trees."""
        assert self.boosting
        boosting = replace(self.boosting, tree_scores=self.boosting.tree_scores[trees])
        nodes = Ensemble(list(map(self._tree, range(self.n_trees)[trees])))
        return Model(nodes, self.classes, self.schema, boosting)

    def _add_trees(self, raw: Floats, trees: slice, X: object, n_jobs: int | None) -> Floats:
        """Adds some of a boosted model's trees to X's `raw` scores, as `predict_raw` adds them."""
        part, n_jobs = self._slice_trees(trees), checked_n_jobs(n_jobs)
        x = self.schema.read(X, part.tested_features, n_jobs)
        return part._ensemble.continue_raw(x, raw.ravel(), n_jobs).reshape(raw.shape)

    def _predict_from_raw(self, raw: Floats, n_jobs: int | None) -> Array:
        if not self.classes:
            return self._apply_link(raw, n_jobs)
        indices: Array = self._find_class_indices(raw, n_jobs) + self._first_label_indices
        return self._labels.take(indices)

    def _apply_link(self, raw: Floats, n_jobs: int | None) -> Floats:
        """Predicted numbers or probabilities, from what `predict_raw` returns."""
        if self.boosting is None:
            return raw
        return self._ensemble.apply_link(raw.ravel(), checked_n_jobs(n_jobs))

    def _find_class_indices(self, raw: Floats, n_jobs: int | None) -> Array:
        """Class indices, from what `predict_raw` returns."""
        if threshold := self.probability_threshold:
            return threshold.class_indices(self._apply_link(raw, n_jobs))
        if self.boosting is None:
            return np.asarray(raw.argmax(axis=-1))
        classes = self._ensemble.find_raw_classes(raw.ravel(), checked_n_jobs(n_jobs)).view(np.intp)
        return classes if self.n_outputs == 1 else classes - self._first_label_indices

    @cached_property
    def _first_label_indices(self) -> Array:
        """Where each output starts in `_labels`."""
        return np.asarray(self.n_classes.cumsum() - self.n_classes)

    def _split_outputs(self, probabilities: Floats) -> list[Floats]:
        outputs = enumerate(self.classes)
        return [probabilities[:, output, : len(labels)] for output, labels in outputs]

    def _require_base_scores(self) -> tuple[float, ...]:
        """For a caller that was given an `offset`, which has an item for each of them."""
        if self.boosting is None:
            raise ValueError("offset requires a boosted model, but this is a tree or a forest")
        return self.boosting.base_scores

    def _require_classes(self) -> None:
        if not self.classes:
            raise TypeError("a regression model has no classes or class probabilities")


def require_ours(model: Any) -> Any:
    """Returns a model or an estimator of mlcore's, and refuses all else."""
    if isinstance(model, Model) or hasattr(type(model), "_fitted"):
        return model
    modules = {kind.__module__ for kind in type(model).__mro__}
    advice = ""
    if any(module.startswith(IMPORTABLE_MODULES) for module in modules):
        advice = " import_model converts it."
    elif "sklearn.base" in modules:
        advice = " A model holds only trees: to keep any other step, store it with pickle."
    raise TypeError(f"Expected a model from mlcore, but got {type(model).__name__}.{advice}")


def _node_counts(nodes: Nodes | Ensemble) -> list[int]:
    return nodes.node_counts() if isinstance(nodes, Ensemble) else [len(nodes)]


def are_same_classes(first: Sequence[Array], second: Sequence[Array]) -> bool:
    return len(first) == len(second) and all(map(np.array_equal, first, second, strict=True))
