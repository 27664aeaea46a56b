"""Writes reference.md from the signatures and docstrings: make docs"""

import importlib
import inspect
from pathlib import Path

PAGE = Path(__file__).with_name("reference.md")
# Each module, and the pages that explain it.
MODULES = {
    "mlcore": "[Model files](model-files.md) and [Importing models](importing.md)",
    "mlcore.tree": "[Trees](trees.md), [Tables](tables.md) and [Reading a tree](reading-trees.md)",
    "mlcore.ensemble": "[Forests](forests.md) and [Boosting](boosting.md)",
    "mlcore.inspection": "[Explaining scores](explaining.md)",
    "mlcore.metrics": "[Metrics](metrics.md)",
    "mlcore.information": "[Information](information.md)",
    "mlcore.linear_model": "[Gradient descent](information.md#gradient-descent)",
    "mlcore.dask": "[Clusters](clusters.md)",
}
CONSTANTS = {"SIMD_LEVEL": "The instruction set in use.", "__version__": "The release."}


def heading(name, item):
    """With its parameters, if users call it."""
    is_constructed = hasattr(item, "fit") or name in ("ConfusionMatrix", "ErrorTotals")
    if not (is_constructed or inspect.isfunction(item) or inspect.ismethod(item)):
        return f"`{name}`"
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(item).parameters.values()
        if each.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


def text(name, item):
    if not (docstring := CONSTANTS.get(name) or inspect.getdoc(item)):
        raise ValueError(f"{name} has no docstring")
    return docstring


def members(kind, listed):
    """Those that mlcore defines, unless a base class that is already `listed` has them."""
    for base in kind.__mro__:
        if base in listed:
            return
        if base.__module__.startswith("mlcore") and base.__module__ != "mlcore._estimator":
            for name in vars(base):
                is_own = not name.startswith("_") and not name.endswith("_request")
                if is_own and name not in getattr(kind, "_fields", ()):
                    yield name, getattr(kind, name)


def render():
    lines = ["# Reference", "", "Every public name. `make docs` writes this page from the code."]
    for module_name, pages in MODULES.items():
        module, listed = importlib.import_module(module_name), []
        lines += ["", f"## `{module_name}`", "", f"See {pages}."]
        for name in module.__all__:
            item = getattr(module, name)
            lines += ["", f"### `{name}`", ""]
            if (signature := heading(name, item)) != f"`{name}`":
                lines += [signature, ""]
            lines.append(text(name, item))
            if inspect.isclass(item):
                if rows := sorted(members(item, listed)):
                    lines += ["", "| Member | Gives |", "| --- | --- |"]
                for member in rows:
                    lines.append(f"| {heading(*member)} | {' '.join(text(*member).split())} |")
                if (base := item.__mro__[1]) in listed:
                    lines += ["", f"It has the members of `{base.__name__}`."]
                listed.append(item)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
