"""Why a verdict holds, and what a change would undo."""

from upheld.handle import Handle


class Explaining(Handle):
    pass
