"""Which columns LightGBM's lists of categories belong to.

A model has a list for each categorical column of its frame, in order, but not the columns' names.
It does record which features it split as categories. Those can also be columns of integers, and
they leave out ordered categoricals, whose codes are split as numbers.
"""

import math
import re
from collections.abc import Iterable, Sequence

from mlcore._import.errors import UnsupportedModelError
from mlcore._import.lightgbm_text import Sections
from mlcore._input.coded_schema import CodedSchema, SourceTraits
from mlcore._input.feature import Feature
from mlcore._input.fingerprint import Fingerprint
from mlcore._input.names import ColumnNames

# A column is unlikely to be a categorical of which it uses less than this fraction.
MIN_USED_FRACTION = 0.6


def schema_of(
    sections: Sections, split_by_sets: Sequence[int], rounds_objects: bool
) -> CodedSchema:
    header = sections.header
    names, infos = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    n_features = int(header["max_feature_idx"]) + 1
    if not len(names) == len(infos) == n_features:
        raise ValueError("its names do not match its features")
    are_default = all(name == f"Column_{index}" for index, name in enumerate(names))
    column_names = ColumnNames.of_texts([] if are_default else names)
    traits = SourceTraits(rounds_objects=rounds_objects)
    if sections.category_lists is None:
        fingerprints = dict.fromkeys(
            split_by_sets, Fingerprint(may_be_omitted=not sections.has_lists_line)
        )
        return CodedSchema(n_features, column_names, {}, fingerprints, (), traits)
    try:
        lists = [Feature.of_categories(each) for each in sections.category_lists]
    except TypeError as error:
        raise UnsupportedModelError(f"a list of categories is not supported: {error}") from None
    declared = re.findall(r"\d+", sections.parameters.get("categorical_feature", ""))
    listed = [index for index, info in enumerate(infos) if info[:1] not in "[n"]
    highest_codes = list(map(_highest_code, infos))
    if (indices := _find_only_assignment(lists, highest_codes)) is not None:
        unplaced = []
    else:
        # Usually, the categorical columns are just the features that were split as categories.
        indices, unplaced = sorted({*map(int, declared), *listed}), lists
        if _is_possible_assignment(lists, indices, highest_codes):
            is_doubtful = _has_rival(lists, indices, highest_codes, infos)
            traits = traits._replace(is_assignment_doubtful=is_doubtful)
        else:
            indices = []
    features = dict(zip(indices, lists, strict=False))
    return CodedSchema(n_features, column_names, features, {}, unplaced, traits)


def _count_categories(feature: Feature) -> int:
    return len(feature.categories or ())


def _find_only_assignment(lists: list[Feature], highest_codes: list[float]) -> list[int] | None:
    """Each list's feature, if only one assignment gives each list a feature of valid codes."""

    def assign_greedily(lists: Iterable[Feature], indices: Iterable[int]) -> list[int]:
        indices, sizes = iter(indices), map(_count_categories, lists)
        found = (next((i for i in indices if highest_codes[i] < size), None) for size in sizes)
        return [index for index in found if index is not None]

    first = assign_greedily(lists, range(len(highest_codes)))
    last = assign_greedily(reversed(lists), reversed(range(len(highest_codes))))
    return first if len(first) == len(lists) and first == last[::-1] else None


def _is_possible_assignment(
    lists: list[Feature], indices: list[int], highest_codes: list[float]
) -> bool:
    return len(indices) == len(lists) and all(
        index < len(highest_codes) and highest_codes[index] < _count_categories(feature)
        for feature, index in zip(lists, indices, strict=True)
    )


def _has_rival(
    lists: list[Feature], indices: list[int], highest_codes: list[float], infos: list[str]
) -> bool:
    """Whether a list fits a numeric feature nearly as well as its feature in `indices`."""
    bounds = [-1, *indices, len(infos)]
    for feature, before, own, after in zip(lists, bounds, indices, bounds[2:], strict=False):
        size = _count_categories(feature)
        is_exact_fit = highest_codes[own] == size - 1
        if feature.kind == "text":
            # A wrong guess fails when the column is read, so only a better fit is a rival.
            min_code = math.inf if is_exact_fit else size - 1
        elif feature.categories == tuple(range(size)):
            min_code = math.inf
        else:
            # Columns of 0 and 1 are common, and are no rivals of a better fit that is exact.
            min_code = min(max(MIN_USED_FRACTION * size - 1, 2), size - 1) if is_exact_fit else 0
        numeric = (index for index in range(before + 1, after) if infos[index].startswith("["))
        if any(min_code <= highest_codes[index] < size for index in numeric):
            return True
    return False


def _highest_code(info: str) -> float:
    """From a feature's range or its categories. Infinity if its values cannot have been codes."""
    if info == "none":
        return -1
    values = list(map(float, info.strip("[]").split(":")))
    # Among categories, -1 stands for the missing ones.
    lowest = 0 if info.startswith("[") else -1
    are_codes = all(value >= lowest and value.is_integer() for value in values)
    return max(values) if are_codes else float("inf")
