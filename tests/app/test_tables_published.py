"""Public data sets read as their publishers wrote them."""

from fractions import Fraction

import pytest

from upheld.tables import Dialect, read_table

BARE = Dialect(header=False)


def exact(table, column):
    return [Fraction(int(m)) * Fraction(10) ** int(e) for m, e, blank in zip(*table.numbers(column)) if not blank]


@pytest.mark.parametrize(
    ("file", "first"), [("AirQualityUCI.csv", "10/03/2004|18.00.00"), ("AirQualityUCI.xlsx.gz", "2004-03-10|18:00:00")]
)
def test_air_quality(data, file, first):
    table = read_table(data / "air_quality" / file, Dialect(missing=("-200",)))
    values, ids = exact(table, "CO(GT)"), table.ids(["Date", "Time"])
    assert (len(table), len(table.columns), len(values), ids.n_unique(), ids[0]) == (9357, 15, 7674, 9357, first)
    assert sum(min(value, 10) / Fraction(10) for value in values) == Fraction(165163, 100)
    assert table.kind("Date") == "date"
    assert table.dates("Date")[0][0] == 1078876800 * 10**6


def test_seeds_despite_doubled_tabs(data):
    table = read_table(data / "seeds" / "seeds_dataset.txt", BARE)
    assert (len(table), len(table.columns), table.text("4")[35]) == (210, 8, "5.709")
    assert sum(exact(table, "1")) / 210 / 30 == Fraction(155899, 315000)


@pytest.mark.parametrize(
    ("site", "rows", "present"),
    [("cleveland", 303, 139), ("switzerland", 123, 115), ("va", 200, 149), ("hungarian", 294, 106)],
)
def test_heart(data, site, rows, present):
    table = read_table(data / "heart" / f"processed.{site}.data", Dialect(header=False, missing=("?",)))
    assert (len(table), sum(value > 0 for value in exact(table, "14"))) == (rows, present)
    assert {table.kind(column) for column in table.columns} == {"number"}


@pytest.mark.parametrize(("file", "mean"), [("RUL_FD001.txt", "1489/2500"), ("RUL_FD002.txt", "19086/32375")])
def test_remaining_useful_life(data, file, mean):
    table = read_table(data / "cmapss" / file, BARE)
    assert table.columns == ["1"]
    assert sum(min(value, 125) for value in exact(table, "1")) / 125 / len(table) == Fraction(mean)


@pytest.mark.parametrize(
    ("file", "rows", "label", "rich", "first"), [("data", 32561, ">50K", 7841, 1), ("test", 16281, ">50K.", 3846, 2)]
)
def test_adult(data, file, rows, label, rich, first):
    table = read_table(data / "adult" / f"adult.{file}.gz", BARE)
    levels, codes = table.levels("15")
    assert (len(table), len(levels), (codes == levels.index(label)).sum()) == (rows, 2, rich)
    assert table.place(0) == f"adult.{file}.gz, row {first}"
