"""A tree as one self-contained page of rows that fold."""

from html import escape
from importlib.resources import files
from string import Template

from mlcore._export.description import Description, Names, Visit, deliver
from mlcore._export.picture import PALETTE, Painter, class_bar, criterion_of
from mlcore._export.wording import printable

OPEN_DEPTH, DEEPEST_INDENT, MOST_CLASSES = 3, 30, 12
LEGEND = '<span><i style="background:{colour}"></i>{label}</span>'
ROW = (
    '<li data-depth="{depth}" style="--indent:{indent}"{flags}>{condition}<span>{prediction}</span>'
    '<span>{rows}</span><span>{impurity}</span><span role="img" title="{mix}">{bar}</span></li>'
)


def export_html(
    decision_tree: object,
    out_file: object = None,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    max_depth: int | None = None,
    precision: int | None = None,
    show_missing: bool | None = None,
    title: str = "Decision tree",
) -> str | None:
    """Returns the page, or else writes it to `out_file`: a path or an open file."""
    tree = Description(decision_tree, feature_names, class_names, precision, show_missing)
    painter, sizes = Painter(tree), tree.tree
    labels = tree.labels[0] if tree.labels else []
    legend = (
        LEGEND.format(colour=PALETTE[index % len(PALETTE)], label=escape(printable(str(label))))
        for index, label in enumerate(labels[:MOST_CLASSES])
    )
    leaves, depth, samples = sizes.n_leaves, sizes.max_depth, sizes.n_node_samples[0]
    # The rows are not nested, since browsers cap how deep elements may go.
    rows = (_row(tree, painter, visit, visit.depth == max_depth) for visit in tree.walk(max_depth))
    page = Template(
        files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    ).substitute(
        title=escape(title),
        summary=f"{leaves:,} leaves, {depth:,} deep" + f", from {samples:,} rows" * tree.has_rows,
        legend="".join(legend),
        criterion=escape(criterion_of(decision_tree).replace("_", " ").capitalize()),
        bar=("Class mix" if labels else "Value") + " (weighted)" * tree.is_weighted,
        rows="\n".join(rows),
    )
    return deliver(page, out_file)


def _row(tree: Description, painter: Painter, visit: Visit, is_cut: bool) -> str:
    node, depth, _, branch = visit
    text, mixes = escape(tree.text(branch) if branch else "All rows"), tree.mixes(node)
    text = f"<small>{depth}</small> {text}" if depth > DEEPEST_INDENT else text
    is_leaf = not tree.children(node)
    if is_leaf or is_cut:
        condition = f"<span>{text}{' …' * (not is_leaf)}</span>"
    else:
        condition = f'<button aria-expanded="{str(depth < OPEN_DEPTH).lower()}">{text}</button>'
    parts = class_bar(mixes) if tree.labels else [(PALETTE[0], painter.strength(node))]
    bar = "".join(
        f'<i style="width:{share:.1%};background:{colour}"></i>' for colour, share in parts
    )
    mark = " (weighted)" if tree.labels and tree.is_weighted else ""
    return ROW.format(
        depth=depth,
        indent=min(depth, DEEPEST_INDENT),
        flags=" class=leaf" * is_leaf + " hidden" * (depth > OPEN_DEPTH),
        condition=condition,
        prediction=escape(tree.prediction_text(node)),
        rows=f"{tree.tree.n_node_samples.item(node):,}" * tree.has_rows,
        impurity=tree.number(tree.tree.impurity.item(node)) * tree.has_impurity,
        mix=escape(printable("; ".join(map(_mix_text, tree.labels, mixes, strict=True)))) + mark,
        bar=bar,
    )


def _mix_text(labels: list[object], mix: dict[int, float]) -> str:
    commonest = sorted(mix, key=mix.__getitem__, reverse=True)[:MOST_CLASSES]
    return ", ".join(f"{labels[index]} {mix[index]:.1%}" for index in commonest)
