"""Placeholder: replace this file whole."""


class CaseChecker:
    pass
