"""The size of a model's SQL, estimated before any of it is written."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from mlcore._export.description import Description

MAX_SQL_LENGTH = 100_000_000
# A split and a leaf take at least this many characters, besides names, categories and labels.
MIN_SPLIT_LENGTH = 40
# A column is encoded once if its tests would list more categories than this in all, and each of its
# categories more than this many times.
MAX_LISTED_COUNT, MAX_REPEAT_COUNT = 100_000, 4


class SizeEstimate:
    """`encoded_features` are those that the SQL turns into category indices before any test."""

    def __init__(self, trees: Sequence[Description], copy_count: int, label_length: int) -> None:
        """The SQL has each tree `copy_count` times, and `label_length` characters in a leaf."""
        self._schema, self._get_name = trees[0].model.schema, trees[0].name
        self._leaf_count = sum(tree.tree.n_leaves for tree in trees)
        self._length = copy_count * self._leaf_count * (MIN_SPLIT_LENGTH + label_length)
        self._category_lengths = Counter[int]()
        self.encoded_features: list[int] = []
        # The categories are not counted if the leaves alone are too many.
        self.check_length(self._length)
        for feature, count in sorted(_count_listed_categories(trees).items()):
            categories, listed_count = self._schema[feature].categories or (), count * copy_count
            if listed_count > max(MAX_LISTED_COUNT, MAX_REPEAT_COUNT * len(categories)):
                self.encoded_features.append(feature)
                listed_count = len(categories)
            mean_length = fmean(len(str(category)) + len(", ") for category in categories)
            self._category_lengths[feature] = round(listed_count * mean_length)
        self.check_length(self._length + self._category_lengths.total())

    def check_length(self, length: int) -> None:
        """Raises a `ValueError` that names the cause if `length` exceeds the limit."""
        if length <= MAX_SQL_LENGTH:
            return
        cause = (
            f"The model has {self._leaf_count:,} leaves: fit fewer or smaller trees, as with "
            "max_leaf_nodes"
        )
        if self._category_lengths.total() > self._length:
            ((feature, _),) = self._category_lengths.most_common(1)
            cause = (
                f"The largest part lists the {len(self._schema[feature].categories or ()):,} "
                f"categories of column {self._get_name(feature)!r}: fit without that column, or "
                "with fewer or shorter categories in it"
            )
        raise ValueError(
            f"The SQL would have at least {length:,} characters, but the limit is "
            f"{MAX_SQL_LENGTH:,}. {cause}"
        )


def _count_listed_categories(trees: Sequence[Description]) -> Counter[int]:
    """By feature, how many categories its tests would list in all."""
    counts, categories = Counter[int](), trees[0].model.categories
    for tree in trees:
        for node in np.flatnonzero(np.isin(tree.tree.feature, list(categories))).tolist():
            left, right = tree.branches(node)
            listed = right if left.takes_missing else left
            counts[listed.feature] += listed.count_categories(len(categories[listed.feature]))
    return +counts
