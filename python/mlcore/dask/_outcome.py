"""Carrying a call's warnings from a worker to the client, with its result or its exception."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from mlcore._errors import WARNING_HANDLER, warn

type RecordedWarning = tuple[str, type[Warning]]

# The attribute of an exception that holds the warnings which preceded it.
WARNINGS_ATTRIBUTE = "_mlcore_warnings"


class Outcome[Result](NamedTuple):
    result: Result
    warnings: list[RecordedWarning]

    def unwrap(self) -> Result:
        """Issues the warnings, which are then subject to the caller's filters."""
        _issue_warnings(self.warnings)
        return self.result


def record_warnings[Result](function: Callable[..., Result], *arguments: Any) -> Outcome[Result]:
    """Calls `function`. mlcore's warnings are recorded, and do not go to the worker's log."""
    recorded: list[RecordedWarning] = []
    try:
        with WARNING_HANDLER.set(lambda message, category: recorded.append((message, category))):
            return Outcome(function(*arguments), recorded)
    except Exception as error:
        vars(error)[WARNINGS_ATTRIBUTE] = recorded
        raise


def issue_attached_warnings(error: Exception) -> None:
    """Issues the warnings, if any, that `record_warnings` has attached to `error`."""
    _issue_warnings(vars(error).pop(WARNINGS_ATTRIBUTE, []))


def _issue_warnings(recorded: Iterable[RecordedWarning]) -> None:
    for message, category in recorded:
        warn(message, category)
