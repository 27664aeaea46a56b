"""Fonts for matplotlib, whose own lacks Korean, Chinese and many other scripts."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any


def families_for(texts: Iterable[str]) -> tuple[str, ...]:
    """The user's font families, and then installed ones that have the letters that those lack."""
    from matplotlib import font_manager, rcParams

    families = list(rcParams["font.family"])
    missing = {ord(char) for char in set("".join(texts)) if not char.isascii()}
    for family in families if missing else ():
        missing -= _letters_in(
            font_manager.findfont(font_manager.FontProperties(family=[family])), missing
        )
    for font in sorted(font_manager.fontManager.ttflist, key=_preference) if missing else ():
        # That font has a placeholder for every letter.
        if "Last Resort" not in font.name and (found := _letters_in(font.fname, missing)):
            families.append(font.name)
            if not (missing := missing - found):
                break
    return tuple(families)


def _letters_in(path: str, wanted: set[int]) -> set[int]:
    from matplotlib.font_manager import get_font

    with suppress(OSError, RuntimeError):
        return set(filter(get_font(path).get_char_index, wanted))
    return set()


def _preference(font: Any) -> tuple[bool, bool, str]:
    """Upright sans-serif fonts match the default best."""
    is_sans = ("Sans" in font.name or "Gothic" in font.name) and "Mono" not in font.name
    return font.style != "normal", not is_sans, font.name
