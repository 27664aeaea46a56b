"""The model file, described in `docs/model-files.md`. Reading one runs no code."""

import json
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, get_args

import numpy as np

from mlcore._files import replacing
from mlcore._input.arrays import Array
from mlcore._input.columns import Kind
from mlcore._model.limits import MAX_TEXT_BYTES, parse_json, truncate_cause

PathLike = str | os.PathLike[str]

MAGIC, VERSION = b"mlcore model\0", 6
HEADER, TRAILER = struct.Struct(f"<{len(MAGIC)}sIQQ"), struct.Struct("<I")
# Fixed-width labels that would take more room than this are kept as objects.
MOST_LABEL_BYTES = 1 << 26
# Parts of the state that are stored as they are. Formats 1 to 4 had none of them.
PLAIN_PARTS = ("boosting", "source", "codes", "threshold")
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def write(path: PathLike, state: dict[str, Any], estimator: dict[str, Any] | None) -> None:
    """Takes a model's `__getstate__`, and the description of its estimator."""
    is_ensemble = isinstance(state["nodes"], list)
    nodes = b"".join(state["nodes"]) if is_ensemble else state["nodes"]
    description = {
        "forest": list(map(len, state["nodes"])) if is_ensemble else None,
        "feature_names": state["feature_names"],
        "names_were_strings": state["names_were_strings"],
        "features": [[index, *fields] for index, fields in state["features"].items()],
        "text_formats": state["text_formats"],
        "classes": [[_dtype_name(labels), _plain_labels(labels)] for labels in state["classes"]],
        **{key: state[key] for key in PLAIN_PARTS},
        "estimator": estimator,
    }
    text = json.dumps(description, separators=(",", ":")).encode()
    if len(text) >= MAX_TEXT_BYTES:
        raise ValueError(f"The model cannot be saved: {_describe_excess(len(text))}")
    content = HEADER.pack(MAGIC, VERSION, len(text), len(nodes)) + text
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        file.writelines([content, nodes, TRAILER.pack(zlib.crc32(nodes, zlib.crc32(content)))])


@contextmanager
def reading(path: PathLike) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yields the state and estimator. An error in using them is reported as damage to the file."""
    with Path(path).open("rb") as file:
        header = file.read(HEADER.size)
        if not header.startswith(MAGIC):
            raise ValueError(f"{os.fspath(path)} is not an mlcore model file")
        if len(header) < HEADER.size:
            raise damaged(path, "it is cut short")
        _, version, text_size, nodes_size = HEADER.unpack(header)
        if not 1 <= version <= VERSION:
            raise ValueError(
                f"{os.fspath(path)} is in format {version}, which this version of mlcore "
                "cannot read: upgrade mlcore"
            )
        if os.fstat(file.fileno()).st_size != HEADER.size + text_size + nodes_size + TRAILER.size:
            raise damaged(path, "it is cut short, or longer than its header says")
        if text_size >= MAX_TEXT_BYTES:
            raise damaged(path, _describe_excess(text_size))
        text, nodes, trailer = file.read(text_size), file.read(nodes_size), file.read()
    if TRAILER.pack(zlib.crc32(nodes, zlib.crc32(header + text))) != trailer:
        raise damaged(path, "its checksum does not match")
    try:
        description = parse_json(text)
        names = description["feature_names"]
        state = {
            # Formats 1 to 3 had no forests.
            "nodes": _trees(nodes, description.get("forest")),
            "feature_names": None if names is None else _listed(names, str),
            # In format 1, all names were strings.
            "names_were_strings": bool(description.get("names_were_strings", True)),
            "features": dict(_feature(*fields) for fields in description["features"]),
            # Formats 1 and 2 had none.
            "text_formats": description.get("text_formats", {}),
            "classes": [_labels(*fields) for fields in description["classes"]],
            **{key: description.get(key) for key in PLAIN_PARTS},
        }
        yield state, description["estimator"]
    except MALFORMED as error:
        raise damaged(path, error) from None


def damaged(path: PathLike, fault: str | Exception) -> ValueError:
    text = f"it has no {fault}" if isinstance(fault, KeyError) else str(fault)
    text = truncate_cause(text.removeprefix("the tree is damaged: "))
    return ValueError(f"The model file {os.fspath(path)} is damaged: {text}")


def _describe_excess(size: int) -> str:
    return f"its description has {size:,} bytes, and must have fewer than {MAX_TEXT_BYTES:,}"


def _listed(items: Any, types: Any) -> tuple[Any, ...]:
    if not isinstance(items, list) or not all(isinstance(item, types) for item in items):
        raise TypeError("a list holds the wrong kind of item")
    return tuple(items)


def _trees(nodes: bytes, sizes: Any) -> bytes | list[bytes]:
    """A lone tree's bytes, or those of each tree of an ensemble."""
    if sizes is None:
        return nodes
    ends = [0, *accumulate(_listed(sizes, int))]
    if ends[-1] != len(nodes) or ends != sorted(ends):
        raise ValueError("the sizes of its trees do not add up")
    return [nodes[start:end] for start, end in pairwise(ends)]


def _feature(index: Any, kind: Any, categories: Any, *facts: Any) -> tuple[int, tuple[Any, ...]]:
    if not isinstance(index, int) or kind not in get_args(Kind):
        raise ValueError("a feature is of an unknown kind")
    if categories is not None:
        categories = _listed(categories, str | None if kind == "text" else int | float | None)
    # Format 1 has only the first flag.
    flags, shares = _listed(list(facts[:3]), bool), _listed(list(facts[3:4]), float | None)
    if not all(share is None or 0 < share < 1 for share in shares):
        raise ValueError("a share is out of range")
    return index, (kind, categories, *flags, *shares, *_listed(list(facts[4:]), bool))


def _dtype_name(labels: Array) -> str:
    if labels.dtype.kind == "O" and isinstance(labels[0], bytes):
        return "bytes"
    return "T" if labels.dtype.kind == "T" else labels.dtype.str


def _plain_labels(labels: Array) -> list[Any]:
    items = labels.astype(
        {"M": "i8", "m": "i8", "f": "f8"}.get(labels.dtype.kind, labels.dtype)
    ).tolist()
    return [item.decode("latin-1") if isinstance(item, bytes) else plain(item) for item in items]


def _labels(name: str, items: Any) -> Array:
    dtype, labels = (
        np.dtype("O" if name == "bytes" else str(name)),
        _listed(items, str | int | float),
    )
    if dtype.kind not in "biufUSOTMm":
        raise ValueError("its labels are of an unknown type")
    if name == "bytes" or dtype.kind == "S":
        labels = tuple(label.encode("latin-1") for label in labels)
    return np.array(labels, dtype if dtype.itemsize * len(labels) <= MOST_LABEL_BYTES else object)


def plain(value: Any) -> Any:
    """The value in JSON's types. Keys need not be text, so a dict becomes its items."""
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None
    if callable(value):
        # Only `oob_score` and `scoring` may be functions.
        return True
    if isinstance(value, Mapping):
        return {"items": [plain(item) for item in value.items()]}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | set | frozenset | range):
        return list(map(plain, value))
    return value if value is None or isinstance(value, str | int | float) else str(value)
