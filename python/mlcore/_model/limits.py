"""The limits on what is read from a model file, whichever library wrote it."""

import json
from typing import Any

MAX_TEXT_BYTES = 10**9
# XGBoost's documents have 9 levels, and mlcore's have 7.
MAX_DEPTH = 32
# The number of characters of an error's cause, which may quote the file.
MAX_CAUSE_LENGTH = 300
NESTING_MESSAGE = f"its arrays and objects are nested more than {MAX_DEPTH} levels deep"


def parse_json(content: bytes | str) -> Any:
    try:
        # The hook runs Python code for each object, so that Ctrl-C is heard during a long parse.
        document = json.loads(content, object_hook=lambda fields: fields)
    except RecursionError:
        raise ValueError(NESTING_MESSAGE) from None
    containers: list[Any] = [[document]]
    for _ in range(MAX_DEPTH + 1):
        containers = [child for parent in containers for child in _get_containers(parent)]
    if containers:
        raise ValueError(NESTING_MESSAGE)
    return document


def _get_containers(parent: list[Any] | dict[str, Any]) -> list[Any]:
    items = parent.values() if isinstance(parent, dict) else parent
    # Most lists hold only numbers, which this shows without a loop in Python.
    if {list, dict}.isdisjoint(map(type, items)):
        return []
    return [item for item in items if isinstance(item, list | dict)]


def truncate_cause(cause: object) -> str:
    text, half = str(cause), MAX_CAUSE_LENGTH // 2
    return text if len(text) <= MAX_CAUSE_LENGTH else f"{text[:half]} ... {text[-half:]}"
