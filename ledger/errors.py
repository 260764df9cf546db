"""Every error that upheld raises on purpose, in two families by whose fault it is."""


class UpheldError(Exception):
    """The base of every error that upheld raises."""


class InputError(UpheldError):
    """The request was at fault, and nothing was written. The message names the place and the fix."""


class Refused(InputError):
    """The request is well formed, but a rule of the ledger forbids it."""


class AmbiguousTruth(InputError, TypeError):
    """A decision or a response was used as a truth value."""


class NewerRelease(InputError):
    """The ledger or bundle holds a format or method that only a later release knows."""


class StorageError(InputError):
    """The system would not read or write a file, so none of the command was recorded."""


class Damaged(UpheldError):
    """Stored history failed a check. `layer` names the check and `event` the first bad event, where known."""

    def __init__(self, message: str, layer: str = "hashes", event: int | None = None) -> None:
        super().__init__(message if event is None else f"event {event}: {message}")
        self.layer = layer
        self.event = event
