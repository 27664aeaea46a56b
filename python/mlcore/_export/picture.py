"""What a drawing of a tree holds: boxes, their words and colours, and labelled branches."""

import math
import textwrap
from typing import Any, NamedTuple

import numpy as np

from mlcore._errors import check_choice
from mlcore._export.description import Description, Visit
from mlcore._export.wording import printable

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#777777"]
INK, LINE, PAPER = "#1a1a1a", "#6b7280", "#ffffff"
MOST_CATEGORIES, MOST_WEIGHTS, LINE_LENGTH = 6, 8, 34


class Box(NamedTuple):
    visit: Visit
    title: list[str]
    details: list[str]
    fill: str
    bar: list[tuple[str, float]]
    branch: str
    """The label of the branch from the parent."""
    is_leaf: bool


class Options(NamedTuple):
    """As scikit-learn's `plot_tree` means them."""

    max_depth: int | None = None
    label: str = "all"
    filled: bool = True
    impurity: bool = True
    node_ids: bool = False
    proportion: bool = False


def tint(colour: str, strength: float) -> str:
    """Never so strong that dark text is hard to read on it."""
    channels = (255 - (255 - channel) * 0.45 * strength for channel in bytes.fromhex(colour[1:]))
    return "#" + bytes(map(round, channels)).hex()


def class_bar(mixes: list[dict[int, float]]) -> list[tuple[str, float]]:
    """The colour and share of each class of the first output."""
    shares = mixes[0].items() if mixes else ()
    return [(PALETTE[index % len(PALETTE)], share) for index, share in shares if share >= 0.002]


class Painter:
    def __init__(self, tree: Description) -> None:
        self._tree = tree
        values = np.zeros(1) if tree.labels else tree.tree.value[:, 0, 0]
        self._lowest, self._range = float(values.min()), float(np.ptp(values)) or 1.0

    def strength(self, node: int) -> float:
        """Where a regression's value lies among those of all nodes."""
        return (float(self._tree.tree.value[node, 0, 0]) - self._lowest) / self._range

    def fill(self, node: int, bar: list[tuple[str, float]]) -> str:
        if not self._tree.labels:
            return tint(PALETTE[0], self.strength(node))
        if threshold := self._tree.model.probability_threshold:
            # The colour is the predicted class's, and it fades towards the threshold.
            predicted, cut = self._tree.predicted.item(node), threshold.probability
            share = self._tree.tree.value.item(node, 0, threshold.class_index)
            room = 1 - cut if predicted == threshold.class_index else cut
            return tint(PALETTE[predicted], abs(share - cut) / room if room else 1.0)
        (colour, first), (_, second), *_ = [
            *sorted(bar, key=lambda part: -part[1]),
            *[(PAPER, 0.0)] * 2,
        ]
        return tint(colour, first - second)


def boxes(tree: Description, options: Options, criterion: str) -> list[Box]:
    """In preorder."""
    check_choice("label", options.label, ["all", "root", "none"])
    painter, answers = Painter(tree), {0: ""}

    def box(visit: Visit) -> Box:
        node, children, mixes = visit.node, tree.children(visit.node), tree.mixes(visit.node)
        has_names = options.label == "all" or (options.label == "root" and node == 0)
        facts, bar = _facts(tree, node, mixes, options, criterion), class_bar(mixes)
        details = [f"{name} = {text}" if has_names else text for name, text in facts]
        if children:
            title, (answers[children[0]], answers[children[1]]) = _question(tree, node)
            details += ["(...)"] * (visit.depth == options.max_depth)
        else:
            title = [details.pop()]
        fill = painter.fill(node, bar) if options.filled else PAPER
        return Box(visit, title, details, fill, bar, answers.pop(node), not children)

    return [box(visit) for visit in tree.walk(options.max_depth)]


def criterion_of(model: Any) -> str:
    return str(getattr(model, "criterion", "impurity"))


def _question(tree: Description, node: int) -> tuple[list[str], list[str]]:
    """Its lines, and the answers that lead left and right."""
    left, right = branches = tree.branches(node)
    wording = tree.wording(left.feature)
    # "Is missing" and "is true" read better than their opposites.
    is_flag = wording.feature.kind == "booleans" and wording.feature.categories is None
    parts_missing = wording.takes_only_missing(right)
    is_right_asked = parts_missing or is_flag
    asked = branches[is_right_asked]._replace(takes_missing=False)
    answers = ["no", "yes"] if is_right_asked else ["yes", "no"]
    if wording.shows_missing and not parts_missing:
        answers[right.takes_missing] += ", or missing"
    if asked.at_most is not None and wording.feature.kind == "numbers":
        asked = asked._replace(at_most=_without_rounding_error(asked.at_most))
    text = wording.text(asked, MOST_CATEGORIES)
    if len(asked.among or ()) < 2:
        return [text], answers
    return textwrap.wrap(text, LINE_LENGTH, break_long_words=False, break_on_hyphens=False), answers


def _without_rounding_error(threshold: float) -> float:
    """Midway between 0.1 and 0.2 is 0.15000000000000002, the float just above 0.15. Tables and
    spreadsheets show that value as 0.15, so a reader sends it the right way."""
    below = math.nextafter(threshold, -math.inf)
    is_short = 1e-300 < abs(threshold) < 1e300 and float(f"{below:.12g}") == below
    return below if is_short else threshold


def _facts(
    tree: Description, node: int, mixes: list[dict[int, float]], options: Options, criterion: str
) -> list[tuple[str, str]]:
    facts = [("node", f"#{node}")] if options.node_ids else []
    if options.impurity and tree.has_impurity:
        facts.append((criterion, tree.number(tree.tree.impurity.item(node))))
    rows, all_rows = tree.tree.n_node_samples.item(node), tree.tree.n_node_samples.item(0)
    if tree.has_rows:
        facts.append(("samples", f"{rows / all_rows:.1%}" if options.proportion else f"{rows:,}"))
    mark = " weighted" * tree.is_weighted
    if 0 < sum(map(len, tree.labels)) <= MOST_WEIGHTS:
        facts.append(("value", tree.weights_text(node, mixes, as_shares=options.proportion) + mark))
    elif mixes:
        facts.append(
            ("share", ", ".join(f"{share:.1%}" for share in tree.confidences(node)) + mark)
        )
    if list(map(len, tree.labels)) == [2]:
        threshold = tree.model.probability_threshold
        event = threshold.class_index if threshold else 1
        name = printable(f"rate of {tree.labels[0][event]}")
        facts.append((name, f"{100 * mixes[0].get(event, 0.0):.3g}%" + mark))
    return [*facts, ("class" if mixes else "value", tree.prediction_text(node))]
