"""Campaigns that try to make a ledger lose or misread a record. Each raises AssertionError if it succeeds.

The tests run each briefly, and `python -m tools.reliability` at length. Each takes a scratch folder, a count and a
seed, and gives a tally of what happened.
"""
