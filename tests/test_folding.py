"""The core folds text as the pattern that SQL engines are given does."""

import re
import string

from hypothesis import given, settings
from hypothesis import strategies as st
from mlcore._core import PADDING, folded
from mlcore._input.spellings import WHOLE_NUMBER

PIECES = [*PADDING, *"0019-.aZÉ\ud800\x0b", "9" * 17]


@settings(max_examples=1000, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_folding_agrees_with_the_pattern(text):
    trimmed = text.strip(PADDING)
    number = re.match(WHOLE_NUMBER, trimmed)
    lowered = trimmed.translate(str.maketrans(string.ascii_uppercase, string.ascii_lowercase))
    assert folded(text) == (number[1] or number[2] if number else lowered)
