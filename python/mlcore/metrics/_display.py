"""Showing a confusion matrix in a terminal, a notebook or a figure."""

from typing import TYPE_CHECKING

import numpy as np

from mlcore._export.fonts import families_for
from mlcore.metrics._counts import Cells

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CORNER = "true \\ predicted"
# Beyond these numbers of labels a table is cut short, and a figure drops its figures, then its
# names, and then would need more memory than it is worth.
TABLE_LABELS = 30
NAMED_LABELS = 60
PLOTTED_LABELS = 5000


def _name(label: object) -> str:
    """Control characters are spelled out, so that a label cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(label))


def _figure(amount: float) -> str:
    return f"{amount:.0f}" if amount == round(amount) and abs(amount) < 1e15 else f"{amount:.4g}"


def _table(cells: Cells, is_whole: bool) -> tuple[list[list[str]], str]:
    """The rows of text, headings included, and a note on what was left out."""
    count = len(cells.labels)
    places = np.where(np.arange(count) < TABLE_LABELS, np.arange(count), -1)
    shown = cells.take(cells.labels[:TABLE_LABELS], places)
    names = list(map(_name, shown.labels))
    rows = [
        [name, *map(_figure, row)]
        for name, row in zip(names, shown.dense(is_whole).tolist(), strict=True)
    ]
    return [
        [CORNER, *names],
        *rows,
    ], f"(the first {TABLE_LABELS} of {count} labels)" if count > TABLE_LABELS else ""


def as_text(cells: Cells, is_whole: bool) -> str:
    from unicodedata import east_asian_width

    def width(text: str) -> int:
        return sum(2 if east_asian_width(char) in "WF" else 1 for char in text)

    if not len(cells.labels):
        return "ConfusionMatrix()"
    rows, note = _table(cells, is_whole)
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(" " * (room - width(text)) + text for text, room in zip(row, widths, strict=True))
        for row in rows
    ]
    return "\n".join([*lines, note] if note else lines)


def as_html(cells: Cells, is_whole: bool) -> str:
    from html import escape

    def heading(text: str) -> str:
        # These classes keep notebooks from typesetting what lies between dollar signs.
        return f'<th class="tex2jax_ignore mathjax_ignore">{escape(text)}</th>'

    def body_row(index: int, name: str, *figures: str) -> str:
        marked = (
            f"<b>{figure}</b>" if column == index else figure
            for column, figure in enumerate(figures)
        )
        return f"<tr>{heading(name)}{''.join(f'<td>{figure}</td>' for figure in marked)}</tr>"

    (names, *rows), note = _table(cells, is_whole)
    head = f"<thead><tr>{''.join(map(heading, names))}</tr></thead>"
    body = "".join(body_row(index, *row) for index, row in enumerate(rows))
    return (
        f"<table>{f'<caption>{note}</caption>' if note else ''}{head}<tbody>{body}</tbody></table>"
    )


def plot(cells: Cells, is_whole: bool, normalize: str | None, ax: Axes | None) -> Axes:
    count = len(cells.labels)
    if not 0 < count <= PLOTTED_LABELS:
        raise ValueError(
            f"A plot needs from 1 to {PLOTTED_LABELS} labels, but the matrix has {count}"
        )
    matrix = cells.dense(is_whole, normalize)
    if ax is None:
        from matplotlib import pyplot

        side = 3.5 + 0.3 * min(count, TABLE_LABELS)
        _, ax = pyplot.subplots(figsize=(side + 1, side), layout="constrained")
    darkest = matrix.max() or 1
    image = ax.imshow(matrix, cmap="Blues", vmin=min(0, matrix.min()), vmax=darkest)
    ax.figure.colorbar(image, ax=ax, shrink=0.8)
    ax.set(xlabel="Predicted label", ylabel="True label")
    if count <= NAMED_LABELS:
        names = list(map(_name, cells.labels))
        is_crowded, family = max(map(len, names)) > 4, list(families_for(names))
        ax.set_xticks(
            range(count),
            names,
            parse_math=False,
            family=family,
            rotation=45 * is_crowded,
            ha="right" if is_crowded else "center",
            rotation_mode="anchor",
        )
        ax.set_yticks(range(count), names, parse_math=False, family=family)
    if count <= TABLE_LABELS:
        for (row, column), amount in np.ndenumerate(matrix):
            text = f"{amount:.2f}" if normalize else _figure(amount)
            colour = "white" if amount > 0.55 * darkest else "black"
            ax.text(
                column,
                row,
                text,
                ha="center",
                va="center",
                color=colour,
                size=10 if count <= 10 else 8,
            )
    return ax
