"""Telling amounts that arrived as text from codes that only look like numbers."""

import re
from collections.abc import Mapping

CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₩₹]|USD|EUR|GBP|JPY|CHF|CNY|KRW|INR|CAD|AUD)"
DIGITS = r"(?:\d+|\d{1,3}(?:[,' \xa0\u202f]\d{3})+|\d{1,3}(?:[.]\d{3}){1,2})(?:[.,]\d*)?|[.,]\d+"
UNIT = rf"{CURRENCY}|%|°[CF]?|[kmc]?[gmls]|(?<=\s)[a-z/]{{1,5}}"
AMOUNT = re.compile(
    rf"\s*[-+\u2212(]?(?:{CURRENCY}\s?)?-?(?:{DIGITS})(?:[eE][-+]\d+)?\)?(?:\s?(?:{UNIT}))?\s*"
)
IP_ADDRESS = re.compile(r"(?:\d+[.]){3}\d+")
WHOLE = re.compile(r"\s*[+]?(\d+)\s*")
SAMPLE = 2000


def check_amounts(counts: Mapping[str, float], min_count: float) -> str | None:
    """Raises if a column is amounts, and pooling would discard a tenth of them or more.

    If it would discard fewer, or they are whole numbers that repeat as codes do, this returns the
    stray value that may have kept them from being read as numbers.
    """
    texts = list(counts)
    sample = texts[:: len(texts) // SAMPLE + 1]
    amounts = sorted(filter(_is_amount, sample), key=counts.__getitem__)
    if len(amounts) < 0.8 * len(sample):
        return None
    # The commonest is left out, as it is often a zero that far outnumbers the rest.
    sizes = [counts[amount] for amount in amounts[:-1]]
    loses_many = sum(size for size in sizes if size < min_count) > 0.1 * sum(sizes)
    repeats = sum(sizes) >= 2 * len(sizes)
    stray = min((text for text in texts if not _is_amount(text)), default=None)
    # A stray such as "K1A 0B1" is one more code.
    marker = None if stray is None or re.search(r"[A-Z].*\d|\d.*[A-Z]", stray) else stray
    wholes = [number[1] for number in map(WHOLE.fullmatch, amounts) if number]
    if len(wholes) > 0.9 * len(amounts):
        is_padded = any(len(number) > 1 and number[0] == "0" for number in wholes)
        if marker is None or is_padded or not loses_many:
            return None
        if repeats:
            return marker if len(set(map(len, wholes))) > 1 else None
    elif not loses_many:
        return marker
    elif repeats and marker is None and all(re.fullmatch(r"[\d.]+", text) for text in amounts):
        return None
    cause = "" if stray is None else f", and the stray value {stray!r}"
    raise ValueError(
        f"it holds amounts as text, such as {amounts[0]!r}{cause}. As categories, many would be "
        "ignored. Convert it to numbers or, if they are codes, list it with the other categorical "
        "columns in categorical_features"
    )


def _is_amount(text: str) -> bool:
    return text.isdecimal() or (bool(AMOUNT.fullmatch(text)) and not IP_ADDRESS.fullmatch(text))
