"""The package's modules form layers."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import mlcore
import pytest

ROOT = Path(mlcore.__file__).parent


def module_name(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


def imported(path, modules):
    """Imports inside functions and for type checkers count too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in modules else node.module


def test_there_is_no_import_cycle():
    paths = {module_name(path): path for path in ROOT.rglob("*.py")}
    modules = {*paths, "mlcore._core"}
    graph = {name: modules & set(imported(path, modules)) for name, path in paths.items()}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("mlcore._model.model") < order.index("mlcore.tree._tree")


@pytest.mark.parametrize(
    ("module", "name"), [("tree", "to_sklearn"), ("ensemble", "RandomForestClassifier")]
)
def test_a_name_that_spans_packages_can_be_the_first_import(module, name):
    program = f"from mlcore.{module} import {name}; print({name}.__name__)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == name
