"""Draws the manual's picture of a tree: python examples/draw.py docs/iris.png"""

import sys

import matplotlib.pyplot as plt
from mlcore.tree import DecisionTreeClassifier, plot_tree
from sklearn.datasets import load_iris

iris = load_iris(as_frame=True)
model = DecisionTreeClassifier(max_leaf_nodes=4).fit(iris.data, iris.target_names[iris.target])
plot_tree(model, filled=True, rounded=True)
plt.savefig(sys.argv[1], dpi=100)
