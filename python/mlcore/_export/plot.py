"""A tree drawn by matplotlib."""

from functools import cache
from typing import Any

from mlcore._export.description import Description, Names
from mlcore._export.fonts import families_for
from mlcore._export.layout import BAR, LEADING, PADDING, Layout, lay_out
from mlcore._export.picture import INK, LINE, PAPER, Options, boxes, criterion_of

FONT_POINTS, LARGEST_FONT, LARGEST_INCHES = 10, 16, 40


def plot_tree(
    decision_tree: object,
    *,
    max_depth: int | None = None,
    feature_names: Names = None,
    class_names: Names | bool = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = None,
    ax: Any = None,
    fontsize: float | None = None,
    show_missing: bool | None = None,
) -> list[Any]:
    """Draws on `ax`, or the current axes, or a new figure of a fitting size. Returns the texts.

    The text shrinks until the tree fits, so `fontsize` is the most that it can be.
    """
    from matplotlib.collections import LineCollection, PatchCollection
    from matplotlib.patches import FancyBboxPatch, Rectangle

    class_names = None if isinstance(class_names, bool) else class_names
    tree = Description(decision_tree, feature_names, class_names, precision, show_missing)
    options = Options(max_depth, label, filled, impurity, node_ids, proportion)
    drawn = boxes(tree, options, criterion_of(decision_tree))
    families = families_for(line for box in drawn for line in box.title + box.details)
    layout = lay_out(
        drawn, lambda line, is_bold: sum(_advance(char, is_bold, families) for char in line)
    )
    ax, points = _prepare(ax, layout, fontsize or LARGEST_FONT)

    # Names are not formulas, whatever dollar signs they hold.
    style = {
        "ha": "center",
        "va": "center_baseline",
        "size": points,
        "family": list(families),
        "color": INK,
        "parse_math": False,
        "usetex": False,
    }
    shape, stroke = f"round,pad=0,rounding_size={0.45 * rounded + 1e-3}", points / 12
    patches: list[Any] = []
    texts = []
    for box in drawn:
        centre, top, width, height = layout.places[box.visit.node]
        corner, border = (centre - width / 2, top), stroke * (1 + box.is_leaf)
        patches.append(
            FancyBboxPatch(
                corner, width, height, shape, facecolor=box.fill, edgecolor=LINE, linewidth=border
            )
        )
        for row, line in enumerate(box.title + box.details):
            weight = "bold" if row < len(box.title) else "normal"
            texts.append(
                ax.text(centre, top + PADDING + (row + 0.5) * LEADING, line, weight=weight, **style)
            )
        for colour, left, top, width in layout.bar(box):
            patches.append(Rectangle((left, top), width, BAR, facecolor=colour, linewidth=0))
        if box.visit.parent is not None:
            x, y = layout.label(box)
            patches.append(Rectangle((x - 0.2, y - 0.65), 0.4, 1.3, facecolor=PAPER, linewidth=0))
            texts.append(ax.text(x, y, box.branch, **style))
    ax.add_collection(
        LineCollection(
            [layout.branch(box) for box in drawn[1:]], colors=LINE, linewidths=stroke, zorder=1
        ),
        autolim=False,
    )
    ax.add_collection(PatchCollection(patches, match_original=True, zorder=2), autolim=False)
    return texts


@cache
def _advance(char: str, is_bold: bool, families: tuple[str, ...]) -> float:
    """A character's width, with room for the rounding of small text to whole pixels."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(family=list(families), size=100, weight="bold" if is_bold else "normal")
    widths = [
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{char}|", "||")
    ]
    return 1.06 * (widths[0] - widths[1]) / 100


def _prepare(ax: Any, layout: Layout, largest_font: float) -> tuple[Any, float]:
    """Empty axes in which one unit is one font size, and that size in points."""
    if ax is None:
        import matplotlib.pyplot as plt

        if not plt.get_fignums():
            inches = min(FONT_POINTS / 72, LARGEST_INCHES / max(layout.width, layout.height))
            size = max(layout.width * inches, 1), max(layout.height * inches, 1)
            plt.figure(figsize=size).add_axes((0, 0, 1, 1))
        ax = plt.gca()
    ax.clear()
    ax.set_axis_off()
    width, height = ax.get_window_extent().size * 72 / ax.figure.dpi
    points = min(width / layout.width, height / layout.height, largest_font)
    ax.set_xlim((layout.width - width / points) / 2, (layout.width + width / points) / 2)
    ax.set_ylim((layout.height + height / points) / 2, (layout.height - height / points) / 2)
    return ax, points
