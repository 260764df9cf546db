"""What one part of the page shows at each step of history."""

from typing import NamedTuple


class Look(NamedTuple):
    """`state` selects a style, and `text` says the same in words."""

    state: str
    text: str = ""


ABSENT = Look("absent", "not yet declared")


class Track:
    """Only changes are kept. The page's script reads them, and the page is written at the last step."""

    def __init__(self, first: Look = ABSENT) -> None:
        self.changes: list[tuple[int, str, str]] = [(0, *first)]

    @property
    def last(self) -> Look:
        return Look(*self.changes[-1][1:])

    def show(self, step: int, look: Look) -> None:
        if look != self.last:
            self.changes.append((step, *look))
