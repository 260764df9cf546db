"""What a user may say about a table's layout, where the file does not say it itself."""

from dataclasses import dataclass

from upheld.ledger.errors import InputError

NOT_AVAILABLE = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None")
"""What R, pandas, spreadsheets and databases write for a blank."""
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Dialect:
    """The table options. Each that is None is worked out from the file."""

    header: bool = True
    sep: str | None = None  # one character, or "tab" or "space"
    decimal: str | None = None  # "." or ","
    skip: int | None = None  # rows above the header
    missing: tuple[str, ...] = ()  # values that count as blank
    dates: str | None = None  # "dmy" or "mdy"
    sheet: str | None = None

    def __post_init__(self) -> None:
        sep = self.separator
        if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0'):
            raise InputError(f"--sep {self.sep!r} is no separator: give one character, such as ';', or tab or space")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal {self.decimal!r} is no decimal mark: give '.' or ','")
        if self.skip is not None and self.skip < 0:
            raise InputError(f"--skip {self.skip} is negative: give the number of rows above the header")
        if self.dates not in (None, "dmy", "mdy"):
            raise InputError(f"--dates {self.dates!r} is no order: give dmy (day first) or mdy (month first)")

    @property
    def separator(self) -> str | None:
        """`sep` as a character."""
        return None if self.sep is None else _SEPARATOR_NAMES.get(self.sep, self.sep)
