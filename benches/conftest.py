"""Runs each contender on each piece of work, and ends with a table of ratios against targets."""

import math
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import mlcore
import pytest
from workloads import real_sets

US = "mlcore"
REFERENCE = "scikit-learn"


@dataclass
class Race:
    """Targets are least ratios: against scikit-learn, and against the fastest other peer."""

    targets: tuple[float | None, float | None] = (None, None)
    series: tuple[str, float, float] | None = None
    """The name of a geometric mean that this is part of, and its two targets."""
    seconds: dict[str, float] = field(default_factory=dict)
    quality: dict[str, float] = field(default_factory=dict)

    @property
    def rival(self):
        others = self.seconds.keys() - {US, REFERENCE}
        return min(others, key=self.seconds.get, default=None)

    def ratio(self, peer):
        return self.seconds.get(peer, math.nan) / self.seconds.get(US, math.nan)


RACES: dict[str, Race] = defaultdict(Race)
NOTES: list[str] = []
SCORES: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
GRID: dict[str, dict[int, str]] = defaultdict(dict)
GRID_TARGET = 2
SLOW_SECONDS = 4


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder of Parquet files with a datasets.json")
    parser.addoption("--table", type=Path, help="a Markdown file to write the results to")


def pytest_generate_tests(metafunc):
    if "real_set" in metafunc.fixturenames:
        sets = real_sets(metafunc.config.getoption("--data"))
        metafunc.parametrize("real_set", sets, ids=[name for name, _ in sets])


@pytest.fixture(autouse=True)
def compiled_imports(monkeypatch, tmp_path_factory):
    """Child processes import from bytecode, as they do once installed. A first run writes it."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))


@pytest.fixture
def race(benchmark):
    """Times `run`, and returns its result. `rounds` fixes the repeats of work too slow for many."""

    def enter(work, contender, run, *, targets, rounds=None, quality=None, series=None):
        # The last contender's threads may still be spinning.
        time.sleep(0.2)
        benchmark.group = work
        result = benchmark.pedantic(run, rounds=rounds) if rounds else benchmark(run)
        entry = RACES[work]
        entry.targets, entry.series = targets, series
        entry.seconds[contender] = benchmark.stats.stats.min
        if quality:
            entry.quality[contender] = quality(result)
        return result

    return enter


def best_time(run):
    """Of the calls that start within a third of a second, and at least two if they are quick."""
    time.sleep(0.1)
    times, start = [], time.perf_counter()
    while (now := time.perf_counter()) - start < (2 if len(times) < 2 else 0.3):
        run()
        times.append(time.perf_counter() - now)
    return min(times)


@pytest.fixture
def compare():
    """Fills one cell of a grid of functions and sizes, with the ratio to the fastest of `peers`."""

    def enter(name, rows, run, peers):
        ours, theirs = best_time(run), {peer: best_time(run) for peer, run in peers.items()}
        GRID[name][rows] = duration(ours)
        if theirs:
            rival = min(theirs, key=theirs.get)
            ratio = theirs[rival] / ours
            emphasis = "**" * (ratio < GRID_TARGET)
            GRID[name][rows] += f", {emphasis}{against(ratio, None)}{emphasis} {rival}"

    return enter


@pytest.fixture
def interleaved():
    """Gives each run's best time and its result. Runs take turns, and a slow one runs once."""

    def enter(runs, rounds=3):
        seconds, results = dict.fromkeys(runs, math.inf), {}
        for name, run in [*runs.items()] * rounds:
            if name not in results or seconds[name] < SLOW_SECONDS:
                time.sleep(0.1)
                start = time.perf_counter()
                results[name] = run()
                seconds[name] = min(seconds[name], time.perf_counter() - start)
        return seconds, results

    return enter


@pytest.fixture
def note():
    return NOTES.append


@pytest.fixture
def score_table():
    """Gives a table by its title, to which rows of scores are added."""
    return SCORES.__getitem__


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def against(ratio, target):
    if math.isnan(ratio):
        return ""
    verdict = "" if target is None else f" ({target:g}x{'' if ratio >= target else ' MISSED'})"
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 30 else 0}f}x{verdict}"


def pytest_terminal_summary(terminalreporter, config):
    lines = [f"# mlcore {mlcore.__version__} ({mlcore.SIMD_LEVEL}): ratios, with their targets\n"]
    write_tables(lines.append)
    terminalreporter.write_line(text := "\n".join(lines))
    if path := config.getoption("--table"):
        path.write_text(text + "\n", encoding="utf-8")


def write_tables(write):
    write("| Work | mlcore | scikit-learn | Ratio | Fastest other | Ratio | Held-out quality |")
    write("| --- " * 7 + "|")
    series = defaultdict(list)
    for work, race in RACES.items():
        peers = [US, REFERENCE, race.rival]
        ours, theirs, rivals = (
            duration(race.seconds[p]) if p in race.seconds else "" for p in peers
        )
        ratios = [race.ratio(peer) for peer in peers[1:]]
        first, second = map(against, ratios, race.targets, strict=True)
        quality = " / ".join(f"{race.quality[p]:.3f}" for p in peers if p in race.quality)
        write(
            f"| {work} | {ours} | {theirs} | {first} | {race.rival or ''} {rivals} | {second} "
            f"| {quality} |"
        )
        if race.series and not math.isnan(sum(ratios)):
            series[race.series].append(ratios)
    for (name, *targets), ratios in series.items():
        means = map(statistics.geometric_mean, zip(*ratios, strict=True))
        first, second = map(against, means, targets, strict=True)
        write(f"| {name}, geometric mean of {len(ratios)} | | | {first} | | {second} | |")
    for title, rows in SCORES.items():
        columns = list(next(iter(rows.values())))
        means = {
            column: statistics.mean(row[column] for row in rows.values()) for column in columns
        }
        write(f"\n| {title} | {' | '.join(columns)} |\n{'| --- ' * (len(columns) + 1)}|")
        for name, row in (rows | {"Mean": means}).items():
            write(f"| {name} | {' | '.join(f'{score:.3f}' for score in row.values())} |")
    if sizes := sorted({rows for cells in GRID.values() for rows in cells}):
        write(f"\n| Function | {' | '.join(f'{rows:,} rows' for rows in sizes)} |")
        write("| --- " * (len(sizes) + 1) + "|")
        for name, cells in GRID.items():
            write(f"| `{name}` | {' | '.join(cells.get(rows, '') for rows in sizes)} |")
    for line in NOTES:
        write(f"\n{line}")
