"""Running the command line within the tests' process."""

import shlex
from pathlib import Path

import pandas as pd
from click.testing import CliRunner
from mlcore.cli import command


def invoke(line):
    return CliRunner().invoke(command, shlex.split(line), catch_exceptions=False)


def run(line):
    result = invoke(line)
    assert result.exit_code == 0, result.output
    return result


def error_of(line):
    result = invoke(line)
    assert (bool(result.exit_code), result.stderr.count("\n")) == (True, 1), result.output
    return result.stderr


def write(path, content):
    """Line ends are written as they are given."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def scores(arguments):
    """What `predict` writes, and what it says."""
    said = run(f"predict {arguments} -o _scores.parquet").stderr
    return pd.read_parquet("_scores.parquet"), said
