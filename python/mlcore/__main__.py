"""The `mlcore` command."""

import gc
import os
import sys
from contextlib import suppress
from importlib.util import find_spec

from mlcore._signals import install_signal_handlers


class _WithoutPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def main() -> None:
    if absent := [name for name in ("click", "pyarrow", "tqdm") if not find_spec(name)]:
        sys.exit(f"Error: the command needs {', '.join(absent)}: install mlcore's cli extra")
    # pyarrow imports pandas if it can, and the estimators scikit-learn. Either takes longer than a
    # small job, and neither is needed.
    sys.meta_path.insert(0, _WithoutPandas())
    sys.modules["sklearn"] = None  # type: ignore[assignment]
    install_signal_handlers()
    # Starting takes most of a small job. BLAS is never used, and imports leave no garbage.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    try:
        from mlcore.cli import command
    except KeyboardInterrupt:
        sys.exit("Aborted!")
    gc.freeze()
    gc.enable()
    # pyarrow reports a row that it cannot decode twice, the first time with a traceback.
    sys.unraisablehook = lambda _: None
    try:
        # On Windows, click would expand globs by rules of its own, and unsorted.
        command(prog_name="mlcore", windows_expand_args=False)
    except SystemExit as ending:
        # After an error, pyarrow's threads may still be calling Python to decode a file. Shutting
        # the interpreter down beneath them can hang.
        if ending.code and isinstance(ending.code, int):
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(ending.code)
        raise


if __name__ == "__main__":
    main()
