"""A tree as indented lines."""

from mlcore._errors import checked_count
from mlcore._export.description import Description, Names


def export_text(
    decision_tree: object,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
    show_missing: bool | None = None,
) -> str:
    """A line for each branch and leaf, laid out as scikit-learn's.

    Without `decimals`, thresholds are exact.
    """
    tree = Description(decision_tree, feature_names, class_names, decimals, show_missing)
    spacing = checked_count("spacing", spacing, 1)
    deepest = None if max_depth is None else checked_count("max_depth", max_depth, 0) + 1
    lines, indent, dash = [], "|" + " " * spacing, f"|{'-' * spacing} "
    for node, depth, _, condition in tree.walk(deepest):
        if condition:
            lines.append(f"{indent * (depth - 1)}{dash}{tree.text(condition)}\n")
        if not tree.children(node):
            text = tree.prediction_text(node)
            text = f"class: {text}" if tree.labels else f"value: [{text}]"
            if show_weights and tree.labels:
                text = f"weights: {tree.weights_text(node, tree.mixes(node))} {text}"
            lines.append(f"{indent * depth}{dash}{text}\n")
        elif depth == deepest:
            lines.append(f"{indent * depth}{dash}truncated branch of depth {tree.height(node)}\n")
    return "".join(lines)
