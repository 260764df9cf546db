"""Published results, rerun through upheld's public API.

Each paper is a package here that exports `STUDIES`, a mapping from a study's name to a `figures.Study`: a function that
takes a `Run` and yields `Figure`s. To add a paper, write its package and name it in `PAPERS`.
"""

PAPERS = ("assurance", "pact")
