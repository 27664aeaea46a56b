"""What a model remembers about how its training files were written."""

from dataclasses import dataclass, field


@dataclass
class TextFormats:
    """Settled by `mlcore fit`. Scoring falls back on these wherever a file is ambiguous."""

    decimal: str | None = None
    separator: str | None = None
    """Of the file that showed the decimal mark. Another separator suggests another locale."""
    na: list[str] = field(default_factory=list)
    """The texts that marked a missing value."""
    headerless_width: int | None = None
    """The number of columns, if they were named by their positions."""
    date_formats: dict[str, str] = field(default_factory=dict)
    earliest_years: dict[str, int] = field(default_factory=dict)
    """For each column of dates, the start of the 100 years in which a two-digit year falls."""
    units: dict[str, str] = field(default_factory=dict)
    """The currency or percent sign of each column that had one."""

    def __post_init__(self) -> None:
        """These may come from a damaged model file."""
        texts = [*self.na, *self.date_formats.values(), *self.units.values()]
        years = self.earliest_years.values()
        if (
            self.decimal not in (None, ".", ",")
            or not all(isinstance(text, str) for text in texts)
            or not all(isinstance(number, int) for number in [*years, self.headerless_width or 0])
        ):
            raise ValueError("its text formats are malformed")
