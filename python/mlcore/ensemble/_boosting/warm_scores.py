"""The raw scores from which a warm start continues.

Scoring all earlier trees in every call would make a loop of warm starts quadratic. So each model
keeps the scores that its own fit started from, and the next fit adds only the trees since then.
"""

import hashlib
from weakref import WeakKeyDictionary

import numpy as np

from mlcore import _core
from mlcore._input.arrays import Floats
from mlcore._input.schema import CoreInput, count_rows
from mlcore._model.model import Model

type Entries = dict[bytes, tuple[int, Floats]]
"""By the digest of some rows: a number of trees, and the rows' scores after that many."""

# The entries are not attributes, so they are neither pickled nor cloned.
_ENTRIES: WeakKeyDictionary[Model, Entries] = WeakKeyDictionary()


class WarmScores:
    """The scores of an `earlier` model, for one fit."""

    def __init__(self, earlier: Model, n_jobs: int | None) -> None:
        self._earlier, self._n_jobs = earlier, n_jobs
        self._entries: Entries = {}

    def compute_scores(self, X: object, x: CoreInput) -> Floats:
        """`earlier.predict_raw(X)`, with a column for each score. `x` has every feature of X."""
        model, n_jobs = self._earlier, self._n_jobs
        row_hashes = _core.hash_rows(x, np.arange(count_rows(x), dtype=np.uint32), n_jobs)
        digest = hashlib.sha256(row_hashes.data).digest()
        if (entry := _ENTRIES.get(model, {}).get(digest)) is None:
            raw = model.predict_raw(X, n_jobs)
        else:
            tree_count, raw = entry
            if tree_count < model.n_trees:
                raw = model._add_trees(raw, slice(tree_count, None), X, n_jobs)
        self._entries[digest] = model.n_trees, raw
        return raw.reshape(len(raw), -1)

    def store_scores(self, model: Model) -> None:
        """Keeps the scores for a warm start from `model`, whose first trees are `earlier`'s."""
        _ENTRIES[model] = self._entries
