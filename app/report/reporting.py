"""The report."""

from upheld.handle import Handle


class Reporting(Handle):
    pass
