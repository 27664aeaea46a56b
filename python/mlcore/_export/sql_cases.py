"""A tree as one CASE expression.

Each CASE follows a chain of nodes with a WHEN for each, and nests only the shallower sides. So the
nesting grows with the logarithm of the leaves, however deep the tree is.
"""

from collections.abc import Callable

from mlcore._export.description import Description
from mlcore._export.sql_conditions import ConditionWriter


def write_constant(literal: str) -> str:
    """A bare integer would be a column's position in GROUP BY or ORDER BY."""
    return f"CASE WHEN 1 = 1 THEN {literal} END"


class Cases:
    def __init__(self, tree: Description, writer: ConditionWriter) -> None:
        self.tree, self._writer = tree, writer
        # How many CASEs deep each subtree is.
        self._nesting = nesting = [0] * tree.tree.node_count
        for node in reversed(range(len(nesting))):
            if below := [nesting[child] for child in tree.children(node)]:
                nesting[node] = max(min(below) + 1, max(below))
        self.nesting = nesting[0]
        self._tests: dict[int, str] = {}

    def text(self, result: Callable[[int], str]) -> str:
        """`result` gives what a leaf returns."""
        tree, nesting = self.tree, self._nesting
        lines: list[str] = [] if nesting[0] else [write_constant(result(0))]
        # Chains to go on with: the next node, the indent, and the line that opens a new one.
        waiting = [(0, "", "CASE")] if nesting[0] else []
        while waiting:
            node, indent, opening = waiting.pop()
            lines += [indent + opening] if opening else []
            if not (children := tree.children(node)):
                lines += [f"{indent}  ELSE {result(node)}", f"{indent}END"]
                continue
            side = int(nesting[children[1]] < nesting[children[0]])
            if node not in self._tests:
                self._tests[node] = self._writer.test(tree.branches(node), side)
            when = f"WHEN {self._tests[node]} THEN"
            waiting.append((children[1 - side], indent, ""))
            if nesting[children[side]]:
                waiting.append((children[side], f"{indent}  ", f"{when} CASE"))
            else:
                lines.append(f"{indent}  {when} {result(children[side])}")
        return "\n".join(lines)
