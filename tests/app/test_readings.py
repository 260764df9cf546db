"""What people write in a claim, about tables as they save them, is read as they mean it or refused with the cause."""

from fractions import Fraction

import pytest

import upheld

MONTHS = [f"{month:02}" for month in range(1, 13)]


def declare(book, cells, left=None, **options):
    ids = [f"s{book.position}-{at}" for at in range(len(next(iter(cells.values()))))]
    population = {"file": {"id": ids, **cells}, "id": "id", "attributes": list(cells), **options}
    book.declare({"populations": {"all": population}, "claims": {"c": {"that": f"{left} <= 0"}} if left else {}})


@pytest.mark.parametrize(
    ("cells", "left", "value"),
    [
        (MONTHS, "sum(x >= '07')", 6),
        (MONTHS, "sum('07' <= x <= '12')", 6),
        (["2026-09", "2026-10", "2027-01"], "sum(x > '2026-09')", 2),
        (["09:30:00", "12:00:00"], "sum(x >= '12:00:00')", 1),
        (["2025-Q4", "2026-Q1"], "sum(x >= '2026-Q1')", 1),
        (["lot-08", "lot-12"], "sum(x >= 'lot-10')", 1),
        (["1,2", "1.2", "3,4,5"], "sum(x == '1,2')", 1),
        (["A", "c", "D"], "sum(x <= 'C')", 2),
        (["007", "7", "7.0"], "sum(x == '7')", 2),
        (["3.10", "3.1", "beta"], "sum(x == '3.10')", 1),
        (["0.50", "0.5", "other"], "sum(x == 0.5)", 2),
        ([True, False, True], "sum(x) + sum(x == True) + sum(not x)", 5),
        (["<65", "≥65", "≥65", "#1"], "sum(x == '≥65') + sum(x == '#1')", 3),
        (["70", "NA", "NaN", "null"], "sum(x is None) + sum(x, where=x is not None)", 73),
        (["01/20/2025", "12/15/2026", "NA"], "sum(x is not None and x >= '2026-01-01')", 1),
        (["EU", "NA", None], "sum(x is None) + sum(x is not None and x == 'NA')", 2),
        (["2026-01-26", "2026-02-01T23:00:00", "2026-02-02"], "sum(x == '2026-W05')", 2),
        (["-32768", "1e-15"], "sum(x)", Fraction("-32767.999999999999999")),
        (["-128", "1e-17"], "sum(x < 0)", 1),
        ([1, 2], "sum(x)  # all of it\n + 4  # and it's a margin\n", 7),
    ],
)
def test_a_claim_means_what_it_seems_to(book, cells, left, value):
    declare(book, {"x": cells}, left)
    assert book.check("c", record=True).high == value and book.verify().ok


@pytest.mark.parametrize(
    ("cells", "test", "message"),
    [
        (MONTHS, "x in (9, 10)", "'09' and '9' are different texts"),
        (["0.50", "other"], "x == '0.5'", "'0.50' and '0.5'"),
        ([True, False], "x == 1", "holds texts such as 'true'"),
        ([True, False], "x != 'yes'", "'true' and 'yes'"),
        (["yes", "no"], "x == flag", "'yes' and 'true'"),
        (["2026-10", "2026-11"], "x == 2026-10", "put the value in quotes"),
        (["3.9", "3.10", "beta"], "x > '3.9'", "no safe order"),
        (["low", "medium", "high"], "x >= 'medium'", "no safe order"),
        (["01/20/2025", "soon"], "x != 'soon' and x >= '12/01/2024'", "no safe order"),
        (["03/25/55", "01/01/70"], "x < '1960-01-01'", "no safe order"),
        (["Q4-2025", "Q1-2026"], "x >= 'Q1-2026'", "no safe order"),
        (["Jan", "Feb", "Mar"], "x >= 'Feb'", "no safe order"),
        (["12:30 PM", "01:00 PM"], "x >= '01:00 PM'", "no safe order"),
        (["5k", "1m"], "x >= '1m'", "no safe order"),
        (["0,5", "other"], "x == '0.5'", "'0,5' and '0.5'"),
        (["2027-01-05", "2027-01-06"], "x >= '2027-01-05-05:00'", "is no date"),
        (["26-01-15", "26-01-16"], "x < '2026-02-01'", "year first or last"),
        (["1", "x"], "x == '1' or '2'", "a value stands where a test should"),
        (["yes", "Y"], "x", "it holds 'Y'"),
    ],
)
def test_a_comparison_that_would_mislead_is_refused(book, cells, test, message):
    with pytest.raises(upheld.InputError, match=message):
        declare(book, {"x": cells, "flag": [True] * len(cells)}, f"sum(1, where={test})")


@pytest.mark.parametrize(
    ("first", "later", "left"),
    [
        ([None], [500], "sum(x, where=x is not None)"),
        (["yes", "no"], ["Y"], "sum(x)"),
        (["yes", "no"], ["true"], "sum(x == 'yes')"),
        (["08", "09"], ["9"], "sum(x >= '07')"),
    ],
)
def test_later_subjects_that_a_claim_would_misread_are_refused(book, first, later, left):
    declare(book, {"x": first}, left)
    with pytest.raises(upheld.Refused, match="claims.c: .*x"):
        declare(book, {"x": later})


@pytest.mark.parametrize(
    ("that", "message"),
    [("sum(tax) / sum(profit) <= 0.3", "may be negative"), ("mean(tax) >= mean(profit)", "move every term")],
)
def test_an_outside_interval_is_taken_only_for_what_it_surely_bounds(book, that, message):
    declare(book, {"x": [1, 2]})
    channels = {name: {"type": "number", "range": [-10, 10]} for name in ("tax", "profit")}
    book.declare({"channels": channels, "claims": {"c": {"that": that}}})
    with pytest.raises(upheld.Refused, match=message):
        book.audit("c", method="external")
