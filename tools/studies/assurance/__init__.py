"""Reusing Statistical Guarantees Under Change: the Adaptive Assurance paper."""

from tools.studies.figures import Study

STUDIES: dict[str, Study] = {}
