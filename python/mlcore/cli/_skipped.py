"""The count of all that a command leaves out."""

from collections import Counter

MOST_NAMED = 10


class Skipped:
    def __init__(self) -> None:
        self._counts, self._places = Counter[str](), dict[str, list[str]]()

    def add(self, what: str, first_place: object, count: int = 1) -> None:
        """In `what`, "(s)" stands for the ending of a plural."""
        self._counts[what] += count
        places = self._places.setdefault(what, [])
        places += [str(first_place)] * (len(places) < MOST_NAMED)

    def report(self) -> list[str]:
        return [
            f"Skipped {count:,} {what.replace('(s)', 's' * (count > 1))}: "
            + "; ".join(self._places[what] + ["..."] * (count > len(self._places[what])))
            for what, count in sorted(self._counts.items())
        ]
