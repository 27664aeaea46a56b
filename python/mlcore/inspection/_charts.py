"""Horizontal bars of SHAP values, drawn by matplotlib."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from mlcore._errors import checked_count
from mlcore._export.fonts import families_for
from mlcore._export.picture import INK, LINE, PALETTE
from mlcore._export.wording import printable
from mlcore._input.arrays import is_missing

Bars = list[tuple[str, float]]
"""A label and a length for each bar, from the top."""

LOWERS, RAISES = PALETTE[0], PALETTE[5]
LONGEST_LABEL = 48
# Names are not formulas, whatever dollar signs they hold.
AS_TEXT = {"parse_math": False, "usetex": False}


def setting(name: str, value: object) -> str:
    """A feature, and its value in one row."""
    if is_missing(value):
        return f"{name} is missing"
    if isinstance(value, float | np.floating):
        return f"{name} = {value:.6g}"
    return f"{name} = {value}".removesuffix(" 00:00:00")


def with_rest_merged(names: Sequence[str], lengths: Sequence[float], max_features: int) -> Bars:
    shown, bars = (
        checked_count("max_features", max_features, 1),
        list(zip(names, lengths, strict=True)),
    )
    if not (others := len(bars[shown:])):
        return bars
    return [*bars[:shown], (f"{others:,} other feature{'s' * (others > 1)}", sum(lengths[shown:]))]


def draw_bars(bars: Bars, title: str, ax: Any) -> Any:
    ax, lengths = _labelled_axes(bars, title, ax), [length for _, length in bars]
    ax.bar_label(ax.barh(range(len(bars)), lengths, color=LOWERS), fmt="{:.3g}", padding=3)
    ax.margins(x=0.15)
    return ax


def draw_waterfall(bars: Bars, base: float, title: str, ax: Any) -> Any:
    """The steps start from the base value at the bottom, so the largest comes last."""
    ax, steps = _labelled_axes(bars, title, ax), [step for _, step in bars]
    score, *starts = reversed(list(accumulate(reversed(steps), initial=base)))
    colours = [RAISES if step > 0 else LOWERS for step in steps]
    ax.barh(range(len(bars)), steps, left=starts, color=colours)
    ax.vlines(
        starts[:-1], np.arange(len(bars) - 1), np.arange(1, len(bars)), LINE, lw=0.8, zorder=0
    )
    for place, (start, step) in enumerate(zip(starts, steps, strict=True)):
        ax.text(max(start, start + step), place, f" {step:+.3g}", va="center", color=INK)
    for name, value, style in [("Base value", base, ":"), ("This row", score, "--")]:
        ax.axvline(value, color=LINE, ls=style, lw=1, zorder=0, label=f"{name}: {value:.4g}")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    return ax


def _labelled_axes(bars: Bars, title: str, ax: Any) -> Any:
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(8, min(1.4 + 0.35 * len(bars), 40)), layout="constrained")
    labels = [_shortened(label) for label, _ in bars]
    style = AS_TEXT | {"family": list(families_for([title, *labels]))}
    ax.set_yticks(range(len(bars)), labels, **style)
    ax.set_ylim(len(bars) - 0.4, -0.6)
    ax.set_xlabel(printable(title), **style)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax


def _shortened(label: str) -> str:
    text = printable(label)
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 3] + "..."
