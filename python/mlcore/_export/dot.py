"""A tree in Graphviz's DOT language."""

from mlcore._export.description import Description, Names, deliver
from mlcore._export.picture import INK, LINE, Options, boxes, criterion_of


def export_graphviz(
    decision_tree: object,
    out_file: object = None,
    *,
    max_depth: int | None = None,
    feature_names: Names = None,
    class_names: Names | bool = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int | None = None,
    fontname: str = "helvetica",
    show_missing: bool | None = None,
) -> str | None:
    """Returns the graph, or else writes it to `out_file`: a path or an open file."""
    class_names = None if isinstance(class_names, bool) else class_names
    tree = Description(decision_tree, feature_names, class_names, precision, show_missing)
    options = Options(max_depth, label, filled, impurity, node_ids, proportion)
    font = f'fontname={_quoted([fontname])}, color="{LINE}", fontcolor="{INK}"'
    lines = [
        "digraph Tree {",
        f"graph [ordering=out, rankdir={'LR' if rotate else 'TB'}, ranksep=0.35, nodesep=0.3];",
        f'node [shape=box, style="filled{",rounded" * rounded}", margin="0.15,0.08", {font}];',
        f"edge [fontsize=12, arrowsize=0.7, {font}];",
    ]
    drawn = boxes(tree, options, criterion_of(decision_tree))
    for box in drawn:
        node, _, parent, _ = box.visit
        title = (
            [line.replace(" <= ", " ≤ ").replace(" >= ", " ≥ ") for line in box.title]
            if special_characters
            else box.title
        )
        border = ", penwidth=2" * box.is_leaf
        lines.append(
            f'{node} [label={_quoted(title + box.details)}, fillcolor="{box.fill}"{border}];'
        )
        if parent is not None:
            lines.append(f'{parent} -> {node} [label=" {box.branch} "];')
    if leaves_parallel:
        lines.append(
            f"{{rank=same; {'; '.join(str(box.visit.node) for box in drawn if box.is_leaf)}}};"
        )
    return deliver("\n".join([*lines, "}\n"]), out_file)


def _quoted(lines: list[str]) -> str:
    """Graphviz decodes entities and backslashes even in plain strings."""
    text = "\n".join(lines).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + text.replace("\n", "\\n") + '"'
