"""The names and categories of an XGBoost model's features. It has stored categories since 3.1."""

from itertools import pairwise
from typing import Any

import numpy as np

from mlcore._import.errors import UnsupportedModelError
from mlcore._import.xgboost_trees import as_int64
from mlcore._input.coded_schema import CodedSchema, SourceTraits
from mlcore._input.feature import Feature
from mlcore._input.fingerprint import Fingerprint
from mlcore._input.names import ColumnNames

# See `Fingerprint` for what earlier releases did to text.
FIRST_WITH_VALID_TEXT = [3, 4]
# Since this release, the codes of a frame's categorical are not compared with `missing`.
FIRST_TO_EXEMPT_CATEGORIES = [3, 5]
# By the `type` of a column of numbers. UBJSON stores the wider unsigned types as signed ones.
INTEGER_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=9))


def schema_of(
    learner: dict[str, Any],
    model: dict[str, Any],
    version: list[int],
    split_by_sets: list[int],
    missing: float | None,
) -> CodedSchema:
    # A newer release saves an older model with an empty section.
    columns = model.get("cats", {}).get("enc", [])
    features, fingerprints = (
        {},
        dict.fromkeys(split_by_sets, Fingerprint(may_be_omitted=not columns)),
    )
    for index, column in enumerate(columns):
        if "offsets" in column:
            categories, fingerprint = _read_texts(column, version)
        else:
            if (dtype := INTEGER_TYPES.get(column["type"])) is None:
                raise UnsupportedModelError(f"categories of type {column['type']!r} are unknown")
            categories, fingerprint = as_int64(column["values"]).astype(dtype).tolist(), None
        if categories:
            features[index] = Feature.of_categories(categories)
            fingerprints.pop(index, None)
        if fingerprint:
            fingerprints[index] = fingerprint
    names = ColumnNames.of_texts(learner.get("feature_names", []))
    n_features = int(learner["learner_model_param"]["num_feature"])
    max_count = max((len(each.categories or ()) for each in features.values()), default=0)
    is_code = version >= FIRST_TO_EXEMPT_CATEGORIES and missing in range(max_count)
    traits = SourceTraits(
        missing_code=int(missing) if is_code and missing is not None else None,
        may_have_markers=missing is None,
    )
    return CodedSchema(n_features, names, features, fingerprints, traits=traits)


def _read_texts(column: dict[str, Any], version: list[int]) -> tuple[list[Any], Fingerprint | None]:
    """The categories unless they are corrupt, and a fingerprint if they are or may be."""
    stored = column["utf8_bytes"] if "utf8_bytes" in column else column["values"]
    content = as_int64(stored).astype(np.uint8).tobytes()
    offsets = as_int64(column["offsets"]).tolist()
    if offsets and (offsets != sorted(offsets) or offsets[0] or offsets[-1] != len(content)):
        raise ValueError("the offsets of its categories do not match their text")
    items = [content[start:end] for start, end in pairwise(offsets)]
    if content.isascii():
        return [item.decode() for item in items], None
    fingerprint = Fingerprint(tuple(offsets), content.hex())
    # `version` is that of the last save, so an older release may have fitted a newer document.
    try:
        categories = [item.decode() for item in items]
    except UnicodeDecodeError:
        return [], fingerprint
    is_corrupt = (
        version < FIRST_WITH_VALID_TEXT
        or len(set(categories)) < len(categories)
        or (
            _are_capitalized(fingerprint.split_by_characters()) and not _are_capitalized(categories)
        )
    )
    return [] if is_corrupt else categories, fingerprint


def _are_capitalized(texts: list[str]) -> bool:
    return all(text[0].isupper() for text in texts if text)
