"""Exact CART decision trees, in place of `sklearn.tree`."""

from importlib import import_module
from typing import TYPE_CHECKING

from mlcore._hand_over import their_name
from mlcore.tree._tree import Tree

__all__ = [
    "BaseDecisionTree",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "Rule",
    "Rules",
    "Tree",
    "export_graphviz",
    "export_html",
    "export_rules",
    "export_sql",
    "export_text",
    "from_sklearn",
    "plot_tree",
    "to_sklearn",
]

if TYPE_CHECKING:
    from mlcore._export.dot import export_graphviz
    from mlcore._export.html import export_html
    from mlcore._export.plot import plot_tree
    from mlcore._export.rules import Rule, Rules, export_rules
    from mlcore._export.sql import export_sql
    from mlcore._export.text import export_text
    from mlcore._sklearn import from_sklearn, to_sklearn
    from mlcore.tree._base import BaseDecisionTree
    from mlcore.tree._estimators import (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreeClassifier,
        ExtraTreeRegressor,
    )
else:
    # The estimators come last because they import scikit-learn, which a Tree need not wait for.
    _MODULES = [
        "_export.rules",
        "_export.text",
        "_export.sql",
        "_export.dot",
        "_export.html",
        "_export.plot",
        "tree._estimators",
        "_sklearn",
    ]

    def __getattr__(name: str) -> object:
        for module in _MODULES if name in __all__ else []:
            if name in (names := vars(import_module(f"mlcore.{module}"))):
                return globals().setdefault(name, names[name])
        return their_name(__name__, name)

    def __dir__() -> list[str]:
        return __all__
