"""Scoring Dask frames and arrays. Each worker fetches the model once."""

import uuid
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import dask
import dask.array
import numpy as np

from mlcore._input.arrays import Array
from mlcore._input.labels import kind_of
from mlcore._model.model import Model
from mlcore.dask._array_pairing import pair_arrays
from mlcore.dask._category_codes import align_category_codes
from mlcore.dask._frame_pairing import pair_frames, require_frame, unbox_partition
from mlcore.dask._job import merged, task
from mlcore.dask._outcome import Outcome, record_warnings
from mlcore.dask._pairing import pair_partitions
from mlcore.dask._partitions import Partition
from mlcore.metrics import ConfusionMatrix, ErrorTotals

type Totals = ConfusionMatrix | ErrorTotals

_NAMES: WeakKeyDictionary[Model, str] = WeakKeyDictionary()


class Scorer(NamedTuple):
    """One method of a model, and the form of its result."""

    method: str
    output: int | None
    """An index into the result, if that is a list."""
    columns: list[str] | None
    """None if the result has one dimension."""
    dtype: np.dtype[Any]

    def score_array(self, X: object, model: Model, offset: object = None) -> Array:
        scores = getattr(model, self.method)(X, offset=offset)
        return np.asarray(scores if self.output is None else scores[self.output])

    def score_partition(self, partition: Partition, model: Model) -> Array:
        return self.score_array(partition.X, model, partition.offset)

    def score_frame(self, X: Any, model: Model, offset: object = None) -> Any:
        import pandas as pd

        scores = self.score_array(X, model, offset)
        # An empty partition has no labels from which pandas could tell that they are text.
        is_text = self.method == "predict" and set(map(kind_of, model.classes)) == {"strings"}
        dtype = "str" if is_text else None
        if self.columns is None:
            return pd.Series(scores, X.index, dtype, name="prediction")
        return pd.DataFrame(scores, X.index, self.columns, dtype)

    def score_box(self, box: Any, model: Model) -> Any:
        partition = unbox_partition(box)
        return self.score_frame(partition.X, model, partition.offset)


def predict(model: object, X: Any, *, offset: Any = None) -> Any:
    """Lazy predictions, as a series or array. Several outputs give a frame or a 2D array.

    `offset` is added to a boosted model's raw scores, as in `Model.predict_raw`.
    """
    model = Model.of(model)
    names = [f"prediction_{index}" for index in range(model.n_outputs)]
    scorer = Scorer("predict", None, names if len(names) > 1 else None, model.prediction_dtype)
    return _score_lazily(model, X, offset, scorer)


def predict_proba(model: object, X: Any, *, offset: Any = None) -> Any:
    """Lazy probabilities, with a column for each class. Several outputs give a list of them.

    A frame's columns are named by the labels as strings, which Parquet requires.
    """
    model = Model.of(model)
    if not model.classes:
        raise TypeError("a regression model has no class probabilities")
    scorers = [
        Scorer(
            "predict_proba",
            output if model.n_outputs > 1 else None,
            list(map(str, labels)),
            np.dtype(np.float64),
        )
        for output, labels in enumerate(model.classes)
    ]
    results = [_score_lazily(model, X, offset, scorer) for scorer in scorers]
    return results if model.n_outputs > 1 else results[0]


def evaluate(
    model: object, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
) -> ConfusionMatrix | ErrorTotals:
    """Computes the confusion matrix of a classifier, or the errors of a regressor."""
    model = Model.of(model)
    if model.n_outputs != 1:
        raise TypeError("evaluate needs a model with one output")
    if y is None:
        raise ValueError("evaluate requires y, but y is None")
    X, node = _check_input(model, X, offset), _as_node(model)
    outcomes = [
        task(_evaluate_partition, partition, node)
        for partition in pair_partitions(X, y=y, sample_weight=sample_weight, offset=offset)
    ]
    outcome: Outcome[Totals] = merged(outcomes, _add_outcomes).compute()
    return outcome.unwrap()


def _evaluate_partition(partition: Partition, model: Model) -> Outcome[Totals]:
    def compute_totals() -> Totals:
        totals = ConfusionMatrix() if model.classes else ErrorTotals()
        predicted = model.predict(partition.X, offset=partition.offset)
        return totals.update(partition.y, predicted, partition.sample_weight)

    return record_warnings(compute_totals)


def _add_outcomes(outcomes: list[Outcome[Any]]) -> Outcome[Any]:
    warnings = dict.fromkeys(warning for each in outcomes for warning in each.warnings)
    return Outcome(sum(each.result for each in outcomes), list(warnings))


def _as_node(model: Model) -> Any:
    """A name that lasts as long as the model lets several results share one copy of it."""
    name = _NAMES.setdefault(model, f"tree-{uuid.uuid4().hex}")
    return dask.delayed(model, name=name, traverse=False)


def _check_input(model: Model, X: Any, offset: Any) -> Any:
    """Fails now and not in a worker. An array is returned in blocks of whole rows, and a frame
    with only the model's columns, so that Dask need not read the others."""
    if offset is not None:
        model._require_base_scores()
    if isinstance(X, dask.array.Array):
        if X.ndim != 2 or X.shape[1] != model.n_features:
            raise ValueError(f"X must have {model.n_features} features, but has shape {X.shape}")
        return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X
    require_frame(X)
    names = model.schema.names
    if names.given and (positions := names.positions(tuple(X.columns))) is not None:
        X = X[list(X.columns[positions])]
    X = align_category_codes(model, X)
    model.apply(X._meta)
    return X


def _score_lazily(model: Model, X: Any, offset: Any, scorer: Scorer) -> Any:
    X, node = _check_input(model, X, offset), _as_node(model)
    if not isinstance(X, dask.array.Array):
        options = {"meta": scorer.score_frame(X._meta, model), "enforce_metadata": False}
        if offset is None:
            return X.map_partitions(scorer.score_frame, node, **options)
        return pair_frames(X, {"offset": offset}).map_partitions(scorer.score_box, node, **options)
    row_shape = () if scorer.columns is None else (len(scorer.columns),)
    meta = np.empty((0,) * (1 + len(row_shape)), scorer.dtype)
    if offset is None:
        shape = {"chunks": (X.chunks[0], row_shape)} if row_shape else {"drop_axis": 1}
        return X.map_blocks(scorer.score_array, node, dtype=scorer.dtype, meta=meta, **shape)
    partitions, row_counts = pair_arrays(X, {"offset": offset})
    blocks = [
        dask.array.from_delayed(
            task(scorer.score_partition, partition, node), (row_count, *row_shape), meta=meta
        )
        for partition, row_count in zip(partitions, row_counts, strict=True)
    ]
    return dask.array.concatenate(blocks)
