"""The sections of LightGBM's text format."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from mlcore._import.errors import UnsupportedModelError
from mlcore._model.limits import parse_json

VERSIONS = ("v2", "v3", "v4")
CATEGORIES = "pandas_categorical:"
# Before LightGBM 2.2, the importances follow the trees directly.
END_OF_TREES = re.compile(r"\n(?:end of trees|\nfeature[ _]importances:)(?=\n)")
# Any other field may change what a tree predicts.
TREE_KEYS = frozenset(
    """
    cat_boundaries cat_threshold decision_type internal_count internal_value internal_weight
    is_linear leaf_coeff leaf_const leaf_count leaf_features leaf_value leaf_weight left_child
    num_cat num_features num_leaves right_child shrinkage split_feature split_gain threshold
    """.split()  # noqa: SIM905
)


class Sections(NamedTuple):
    header: dict[str, str]
    trees: list[dict[str, str]]
    parameters: dict[str, str]
    category_lists: Any
    """The categories of each categorical column of a frame. None after fitting on an array."""
    has_lists_line: bool


def sections_of(text: str) -> Sections:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    end = END_OF_TREES.search(text)
    body, footer = (text[: end.start()], text[end.end() :]) if end else (text[:-1], "")
    head, *blocks = body.split("\nTree=")
    header = _fields(head.split("\n"))
    if (version := header.get("version", "v2")) not in VERSIONS:
        raise UnsupportedModelError(f"LightGBM's format {version} is not supported")
    if not end and "tree_sizes" not in header:
        raise ValueError("it is cut short")
    # The format has no checksum, but this shows any character that was lost or added.
    sizes = [str(len("\nTree=") + len(block)) for block in blocks]
    if header.get("tree_sizes", " ".join(sizes)).split() != sizes:
        raise ValueError("its trees do not match tree_sizes" if end else "it is cut short")
    trees = [_fields(block.split("\n")[1:]) for block in blocks]
    if unknown := set().union(*trees) - TREE_KEYS:
        raise UnsupportedModelError(f"its trees have the unknown field {min(unknown)!r}")
    return Sections(header, trees, *_footer(footer, version))


def _fields(lines: Iterable[str]) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in lines if line)}


def _footer(footer: str, version: str) -> tuple[dict[str, str], Any, bool]:
    """The lists of categories come last, so a file that has lost its end must not be accepted."""
    footer, has_lists, lists = footer.partition("\n" + CATEGORIES)
    listed, has_parameters, rest = footer.partition("\nend of parameters")
    if rest.lstrip().startswith("parser:"):
        raise UnsupportedModelError("custom parsers are not supported")
    if rest.strip() or not (has_lists or has_parameters or version == "v2"):
        raise ValueError("it is cut short")
    parameters = dict(re.findall(r"(?m)^\[(\w+): (.*)\]$", listed))
    return parameters, parse_json(lists) if has_lists else None, bool(has_lists)
