"""Draws the README's chart from the first table in docs/performance.md: python benches/chart.py"""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
# Each kind of peer: the column of its names, its colour, and its bars' offset.
PEERS = {"the usual library": (1, "#0072b2", -0.2), "the fastest other": (3, "#e69f00", 0.2)}

page = (DOCS / "performance.md").read_text(encoding="utf-8")
table = next(part for part in page.split("\n\n") if part.startswith("|"))
rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
axes = Figure((8.5, 4.4), layout="constrained").add_subplot()
for peer, (column, colour, offset) in PEERS.items():
    ratios = [float(row[column + 1].removesuffix("x")) for row in rows]
    places = [place + offset for place in range(len(rows))]
    bars = axes.barh(places, [ratio - 1 for ratio in ratios], 0.38, 1, color=colour, label=peer)
    axes.bar_label(bars, [f"{row[column + 1]} {row[column]}" for row in rows], padding=3, size=8)
axes.set(xscale="log", xlim=(1, 600), xlabel="Times faster on two cores (log scale)")
axes.set_xticks([1, 10, 100], ["1", "10", "100"])
axes.set_yticks(range(len(rows)), [row[0] for row in rows])
axes.invert_yaxis()
axes.spines[["top", "right"]].set_visible(False)
axes.legend(title="mlcore against", loc="center right", frameon=False)
axes.figure.savefig(DOCS / "speed.png", dpi=100)
