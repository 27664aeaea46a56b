"""Placing boxes so that none overlap, in linear time. Lengths are in multiples of the font size."""

from collections.abc import Callable
from typing import NamedTuple

from mlcore._export.picture import Box

LEADING, PADDING, BAR, GAP, DROP = 1.3, 0.55, 0.45, 0.9, 3.2


class Place(NamedTuple):
    centre: float
    top: float
    width: float
    height: float


class Layout(NamedTuple):
    places: dict[int, Place]
    """By node."""
    width: float
    height: float

    def branch(self, box: Box) -> list[tuple[float, float]]:
        """The corners of the line from a box's parent. Its label goes on the last stretch."""
        start, end = self.places[box.visit.parent or 0], self.places[box.visit.node]
        turn = end.top - DROP + 0.8
        return [
            (start.centre, start.top + start.height),
            (start.centre, turn),
            (end.centre, turn),
            (end.centre, end.top),
        ]

    def label(self, box: Box) -> tuple[float, float]:
        place = self.places[box.visit.node]
        return place.centre, place.top - 1.2

    def bar(self, box: Box) -> list[tuple[str, float, float, float]]:
        """Each part's colour, left, top and width."""
        centre, top, width, height = self.places[box.visit.node]
        left, full, parts = centre - width / 2 + PADDING, width - 2 * PADDING, []
        for colour, share in box.bar:
            parts.append((colour, left, top + height - PADDING - BAR, share * full))
            left += share * full
        return parts


class _Outline(NamedTuple):
    """A subtree's left and right edge at each depth, deepest first, to be moved by `shift`."""

    edges: list[list[float]]
    shift: float


def lay_out(boxes: list[Box], measure: Callable[[str, bool], float]) -> Layout:
    """`measure` gives the width of a line, plain or bold."""
    sizes, offsets, outlines = {}, {0: 0.0}, list[tuple[int, _Outline]]()
    heights = [0.0] * (1 + max(box.visit.depth for box in boxes))
    for index in reversed(range(len(boxes))):
        box, (node, depth, _, _) = boxes[index], boxes[index].visit
        widths = [measure(line, True) for line in box.title] + [
            measure(line, False) for line in [*box.details, box.branch]
        ]
        height = LEADING * (len(widths) - 1) + 2 * PADDING + (BAR + 0.3) * bool(box.bar)
        sizes[node], heights[depth] = (
            (max(widths) + 2 * PADDING, height),
            max(heights[depth], height),
        )
        edges, shift = list[list[float]](), 0.0
        if index + 1 < len(boxes) and boxes[index + 1].visit.parent == node:
            (left_node, left), (right_node, right) = outlines.pop(), outlines.pop()
            apart, (edges, shift) = _join(left, right)
            offsets[left_node], offsets[right_node] = -apart / 2, apart / 2
        edges.append([-sizes[node][0] / 2 - shift, sizes[node][0] / 2 - shift])
        outlines.append((node, _Outline(edges, shift)))

    edges, shift = outlines[0][1]
    leftmost, rightmost = (
        min(edge[0] for edge in edges) + shift,
        max(edge[1] for edge in edges) + shift,
    )
    tops = [GAP]
    for height in heights:
        tops.append(tops[-1] + height + DROP)
    places: dict[int, Place] = {}
    for node, depth, parent, _ in (box.visit for box in boxes):
        centre = GAP - leftmost if parent is None else places[parent].centre + offsets[node]
        places[node] = Place(centre, tops[depth], *sizes[node])
    return Layout(places, rightmost - leftmost + 2 * GAP, tops[-1] - DROP + GAP)


def _join(left: _Outline, right: _Outline) -> tuple[float, _Outline]:
    """How far apart two subtrees' roots must be, and their outline about the point between."""
    shared = list(zip(reversed(left.edges), reversed(right.edges), strict=False))
    apart = max(first[1] - second[0] for first, second in shared) + left.shift - right.shift + GAP
    shifts = left.shift - apart / 2, right.shift + apart / 2
    # The taller outline is kept, so only the depths that both have are touched.
    taller = int(len(right.edges) > len(left.edges))
    for pair in shared:
        pair[taller][1 - taller] = (
            pair[1 - taller][1 - taller] + shifts[1 - taller] - shifts[taller]
        )
    return apart, _Outline((left, right)[taller].edges, shifts[taller])
