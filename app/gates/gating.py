"""Placeholder: replace this file whole."""

from upheld.handle import Handle


class Gating(Handle):
    pass
