"""The top of a tree as SVG, for notebooks."""

import unicodedata
from html import escape

from mlcore._export.description import Description
from mlcore._export.layout import BAR, LEADING, PADDING, lay_out
from mlcore._export.picture import INK, LINE, PAPER, Options, boxes, criterion_of

DEPTH, FONT_PIXELS = 3, 12


def _width(line: str, is_bold: bool) -> float:
    """A generous estimate, since the reader's font is unknown."""

    def of(char: str) -> float:
        if unicodedata.east_asian_width(char) in "WF" or char in "mwMW@%":
            return 1.0
        return 0.36 if char in " ,.:;'[]()ijlt" else 0.74 if char.isupper() else 0.6

    return sum(map(of, line)) * (1.12 if is_bold else 1)


def as_svg(model: object) -> str:
    drawn = boxes(Description(model), Options(DEPTH), criterion_of(model))
    layout, parts = lay_out(drawn, _width), []

    def at(length: float) -> str:
        return f"{length * FONT_PIXELS:.1f}"

    def rectangle(left: float, top: float, width: float, height: float, style: str) -> str:
        corner = f'x="{at(left)}" y="{at(top)}"'
        return f'<rect {corner} width="{at(width)}" height="{at(height)}" {style}/>'

    def text(centre: float, middle: float, line: str, weight: str = "normal") -> str:
        anchor = f'x="{at(centre)}" y="{at(middle + 0.35)}"'
        return f'<text {anchor} font-weight="{weight}">{escape(line)}</text>'

    for box in drawn:
        centre, top, width, height = layout.places[box.visit.node]
        if box.visit.parent is not None:
            corners, (x, y) = (
                " ".join(f"{at(x)},{at(y)}" for x, y in layout.branch(box)),
                layout.label(box),
            )
            parts.append(f'<polyline points="{corners}" fill="none" stroke="{LINE}"/>')
            parts += [
                rectangle(x - 0.2, y - 0.65, 0.4, 1.3, f'fill="{PAPER}"'),
                text(x, y, box.branch),
            ]
        style = f'rx="5" fill="{box.fill}" stroke="{LINE}" stroke-width="{1 + box.is_leaf}"'
        parts.append(rectangle(centre - width / 2, top, width, height, style))
        for row, line in enumerate(box.title + box.details):
            weight = "bold" if row < len(box.title) else "normal"
            parts.append(text(centre, top + PADDING + (row + 0.5) * LEADING, line, weight))
        parts += [
            rectangle(x, y, length, BAR, f'fill="{colour}"')
            for colour, x, y, length in layout.bar(box)
        ]
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="Decision tree" '
        f'width="{at(layout.width)}" viewBox="0 0 {at(layout.width)} {at(layout.height)}" '
        f'style="max-width:100%;background:{PAPER}" font-family="Helvetica,Arial,sans-serif" '
        f'font-size="{FONT_PIXELS}" text-anchor="middle" fill="{INK}">{"".join(parts)}</svg>'
    )
