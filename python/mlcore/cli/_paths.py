"""Finding the files behind DATA, and the columns that their folders' names hold."""

import glob
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from mlcore.cli._skipped import Skipped

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
TEXT_NAME = re.compile(
    r"(?i)(?!(readme|licen[cs]e)\.)(.*\.(csv|tsv|tab|txt)|[^.]*(?=\.))(\.(gz|bz2|zst|lz4))?"
)
HIDDEN_FILES = "hidden file(s) or folder(s)"
HIDDEN = re.compile(r"\..*|_[^=]*")
# The shell may have expanded a glob into what Spark, Hadoop and Dask keep beside their data.
BOOKKEEPING = re.compile(r"_(SUCCESS|temporary|(common_)?metadata|(started|committed)_\d+)")


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1" or path.suffix.lower() in PARQUET_SUFFIXES


class Paths:
    """`files` are in the order to read them. `partitions` has each one's columns, by name."""

    def __init__(self, patterns: Sequence[str], skipped: Skipped) -> None:
        self._skipped, self._searches = skipped, list[tuple[Path, Path]]()
        self.files: list[Path] = []
        below_data: set[str] = set()
        for pattern in patterns:
            if len(patterns) > 1 and any(map(BOOKKEEPING.fullmatch, Path(pattern).parts)):
                skipped.add(HIDDEN_FILES, pattern)
                continue
            root, files = self._expand(pattern)
            below_data.update(key for file in files for key in _keys(file.relative_to(root)))
            self.files += files
        if not self.files:
            raise ValueError(f"{patterns[0]} matches no CSV, TSV or Parquet file")
        keys = list(map(_keys, self.files))
        self.partitions = _typed(keys)
        self.features = below_data | {
            key for key, text in keys[0].items() if any(o.get(key, text) != text for o in keys)
        }
        """The partition columns that are part of DATA. Those above it must be asked for by name."""

    def _expand(self, pattern: str) -> tuple[Path, list[Path]]:
        """The folder at which the search began, and the files found."""
        path = Path(pattern)
        if path.exists():
            root = path if path.is_dir() else path.parent
            files = list(self._walk(path, ())) if path.is_dir() else [path]
        elif re.match(r"\w\w+://", pattern):
            raise ValueError(f"{pattern} is remote, and only local files are read")
        else:
            root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
            files = list(self._glob(root, path))
        if not files:
            raise ValueError(f"{pattern} matches no CSV, TSV or Parquet file")
        by_target: dict[Path, Path] = {}
        # part-2 comes before part-10.
        for file in sorted(files, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(20), str(f))):
            if by_target.setdefault(file.resolve(), file) != file:
                self._skipped.add("second link(s) to a file", file)
        return root, list(by_target.values())

    def _glob(self, root: Path, pattern: Path) -> Iterator[Path]:
        asks_for_hidden = any(map(HIDDEN.fullmatch, pattern.relative_to(root).parts))
        self._searches += [(root, pattern.relative_to(root))]
        for path in map(Path, sorted(glob.glob(str(pattern), recursive=True))):
            if not asks_for_hidden and any(map(HIDDEN.fullmatch, path.relative_to(root).parts)):
                self._skipped.add(HIDDEN_FILES, path)
            elif path.is_file() and path.stat().st_size and pattern.name.strip("*."):
                yield path
            elif not (path.is_dir() and "**" in pattern.parts and not pattern.name.strip("*")):
                yield from self._walk(path, ())

    def _walk(self, path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        """`above` has the folders that led here, since a link may lead back to one."""
        if above and HIDDEN.fullmatch(path.name):
            self._skipped.add(HIDDEN_FILES, path)
        elif (path / "_delta_log").is_dir():
            raise ValueError(f"{path} is a Delta table, whose files hold deleted rows too")
        elif path.is_dir():
            self._searches += [(path, Path("**"))] * (not above or path.is_symlink())
            for child in [] if path.resolve() in above else sorted(path.iterdir()):
                yield from self._walk(child, (*above, path.resolve()))
        elif not path.stat().st_size and path.suffix.lower() not in PARQUET_SUFFIXES:
            self._skipped.add("empty file(s)", path)
        elif TEXT_NAME.fullmatch(path.name) or is_parquet(path):
            yield path
        else:
            self._skipped.add("file(s) of another format", path)

    def would_find(self, path: Path) -> bool:
        """Whether a search of the same folders would come upon a file written to `path`."""
        target = path.resolve()
        for folder, pattern in self._searches:
            if target.is_relative_to(root := folder.resolve()):
                within = target.relative_to(root)
                is_as_deep = "**" in pattern.parts or len(within.parts) == len(pattern.parts)
                if is_as_deep and within.match(pattern.name.replace("**", "*")):
                    return not any(map(HIDDEN.fullmatch, within.parts))
        return False


def _keys(path: Path) -> dict[str, str]:
    """Spark, Hive and Dask keep a column in the names of folders, such as year=2024."""
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {unquote(key): unquote(text) for key, text in pairs}


def _typed(keys: list[dict[str, str]]) -> list[dict[str, Any]]:
    """A column holds integers only if all its values are. 09 is a month, but 007 is a code."""
    null, whole = "__HIVE_DEFAULT_PARTITION__", r"-?[1-9]\d{0,17}|0\d?"
    pairs = (pair for file in keys for pair in file.items())
    textual = {key for key, text in pairs if not re.fullmatch(f"{whole}|{null}", text)}

    def value(key: str, text: str) -> Any:
        scalar = pa.scalar(None if text == null else text, pa.string())
        return scalar if key in textual else scalar.cast(pa.int64())

    return [{key: value(key, text) for key, text in file.items()} for file in keys]
