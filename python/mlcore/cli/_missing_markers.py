"""The text that marks a missing value outside categories, in any letter case."""

import re
from typing import Any

import pyarrow.compute as pc

from mlcore.cli._texts import is_among, matches

MARKERS = ["", "na", "n/a", "nan", "null", "none", "\\n", "?", "-", "."]
# The error values of spreadsheets, in any language: #DIV/0!, #NAME?, #WERT!, #N/A, Err:502...
SPREADSHEET_ERROR = r"^(#[^\s#]+[!?]|#n[/.]?[abdv]|#getting_data|err:5\d\d)$"


def find_missing_markers(texts: Any) -> Any:
    """A mask for a column of trimmed text."""
    lowered = pc.ascii_lower(texts)
    is_marker = is_among(lowered, MARKERS)
    # The pattern is slow, and most columns need no search.
    if any(pc.any(pc.starts_with(lowered, prefix)).as_py() for prefix in ("#", "err:")):
        return pc.or_kleene(is_marker, matches(lowered, SPREADSHEET_ERROR)).fill_null(False)
    return is_marker


def is_missing_marker(text: str) -> bool:
    return text.lower() in MARKERS or bool(re.match(SPREADSHEET_ERROR, text.lower()))
