"""Files as people save them give the clean file's values, or a message that names the cause."""

import gzip
import io
import random
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Context, Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from blake3 import blake3

from upheld.ledger.errors import InputError
from upheld.tables import Dialect, decode_text, read_table, text, write_table

CLEAN = "id,true label,x\n007,café,1.5\nb,dog,\nc,café,-20\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LINES = (
    '{"id": "007", "true label": "café", "x": 1.5}\n{"id": "b", "true label": "dog", "x": null}\n'
    '{"id": "c", "true label": "café", "x": -20.0}\n'
)
COLUMNS = {"id": ["007", "b", "c"], "true label": ["café", "dog", "café"], "x": [1.5, None, -20.0]}


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=(), **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, Dialect(**options), wanted)

    return read


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def numbers(table, column="x", **options):
    return [None if blank else Decimal(f"{m}e{e}") for m, e, blank in zip(*table.numbers(column, **options))]


def decimals(spelled):
    return [None if word == "_" else Decimal(word) for word in spelled.split()]


def assert_clean(table):
    levels, codes = table.levels("true label")
    assert table.ids(["id"]).to_list() == ["007", "b", "c"]
    assert (levels, codes.tolist(), numbers(table)) == (["café", "dog"], [0, 1, 0], decimals("1.5 _ -20"))


SAVED = {
    "clean": CLEAN,
    "semicolons": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": GERMAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Labels, third quarter\n\n" + GERMAN,
    "padded title": "Labels,,\n,,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\nb", "\n\n , ,\nb") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing commas": "id,true label,x\n007,café,1.5,\nb,dog,,\nc,café,-20,\n",
    "spaces": ' ID , "True_Label" ,X\n007, "café" , 1.5\nb ,dog\nc,café\u00a0,-20',
    "fence": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": LINES,
    "json comment": "// export\n" + LINES,
    "json array": "[" + LINES.strip().replace("\n", ",") + "]",
    "json wrapped": '{"rows": [' + LINES.strip().replace("\n", ",") + "]}",
    "xlsx": workbook(data=[["Labels"], [], [None, *COLUMNS], *([None, *row] for row in zip(*COLUMNS.values()))]),
}


@pytest.mark.parametrize("wanted", [(), ("id", "true label", "x", "absent"), ("x",)])
@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_result(read, form, wanted):
    assert_clean(read(SAVED[form], wanted))


@pytest.mark.parametrize(
    "source",
    [
        COLUMNS,
        {"id": np.array(COLUMNS["id"]), "true label": tuple(COLUMNS["true label"]), "x": np.array([1.5, np.nan, -20])},
        [dict(zip(COLUMNS, row)) for row in zip(*COLUMNS.values())],
        pl.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes().astype({"true label": "category"}).set_index("id"),
    ],
)
def test_tables_in_memory(source):
    table = read_table(source)
    assert_clean(table)
    assert (table.name, table.digest, table.text("x").to_list()) == ("table", b"", ["1.5", None, "-20"])


def test_standard_input_and_digest_of_stored_bytes(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED["gzip"])))
    table = read_table("-")
    assert (table.name, table.digest, len(table)) == ("standard input", blake3(SAVED["gzip"]).digest(), 3)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x\n1\n\n3\n\n\n", {}, [["1", None, "3"]]),
        ("x\n1,5\n2\n", {}, [["1,5", "2"]]),
        ("x\nbig cat\nold dog\n", {}, [["big cat", "old dog"]]),
        ('x\n"a,b"\nc\n', {}, [["a,b", "c"]]),
        ("1,5\n2,5\n", {"header": False, "decimal": ","}, [["1,5", "2,5"]]),
        ("1,5\n2\n", {"header": False}, [["1,5", "2"]]),
        ("a   1\n b 2  \n", {"header": False}, [["a", "b"], ["1", "2"]]),
        ("a\t\t1\nb\t2\t\n", {"header": False}, [["a", "b"], [None, "2"], ["1", None]]),
        ("a\t\t1\nb\t2\n", {"header": False}, [["a", "b"], ["1", "2"]]),
        ('id,x\n5" disk,1\nb,2\n', {}, [['5" disk', "b"], ["1", "2"]]),
        ('id,x\n"a\nb",1\n', {}, [["a\nb"], ["1"]]),
        ("a,b\nid,x\nc,1\n", {"skip": 1}, [["c"], ["1"]]),
        ("by,Ann\nid,x\nc,1\n", {"wanted": ["id", "x"]}, [["c"], ["1"]]),
        ("name,pet\nAnn,cat\nBo,dog\n", {"wanted": ["cat"]}, [["Ann", "Bo"], ["cat", "dog"]]),
        ("id,x\n", {}, [[], []]),
        ('{"a": {"b": 7.0}, "c": [1, 2], "d": true}', {}, [["7"], ["1,2"], ["true"]]),
    ],
)
def test_layouts(read, content, options, expected):
    table = read(content, **options)
    assert [table.text(column).to_list() for column in table.columns] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,x\na,1\nb,2,5\n", "t.csv, row 3: 3 cells"),
        ("id,x\na,1,5\nb,2,5\n", "row 2: 3 cells"),
        ("id,x\n" + "a,1\n" * 5000 + "b,2,5\n", "row 5002: 3 cells"),
        ("id,x,note\na,1,\nb,2,5,\n", "row 3: 4 cells"),
        ("id,x,\na,1,5\n", "row 2: '1,5'"),
        ('id,x\n"a,1\nb,2\n', "row 2: a quote"),
        ("Title\n\nid,x\na,1\n\nb,many\n", "t.csv, row 6, column x: 'many' is not a number.*--missing"),
        ('{"x": 1}\n\n{"x": "nan"}\n', "row 3, column x"),
        ('{"x": 1}\n{"x": }\n', "line 2"),
        ('{"x": 1}\n[1]\n', "row 2"),
        ("[" * 100_000, "nested"),
        ('{"x": "\\ud800"}', "Unicode"),
        ("id;x\na;1,234\n", "--decimal"),
        ("id;x;y\na;1.234;0,5\n", "--decimal"),
        ("x\n1e401\n", "exponent"),
        ("x\n1e-999999999\n", "exponent"),
        ("x\ninf\n", "not a number"),
        ("x,x\n1,2\n", "2 headers"),
        ("a;b,c\nd;e,f\n", "--sep"),
        ("a,b\n1,2\n", "no column 'x': it has 'a', 'b'"),
        ("", "no rows"),
        ("x\n\0\n", "NUL"),
        ("x\n" + "1" * (text.MAX_LINE_CHARACTERS + 1), "line 2: over"),
        (SAVED["gzip"][:-9], "damaged gzip"),
        (SAVED["xlsx"][:-99], "not a readable workbook"),
        (b"PAR1\x15broken", "damaged Parquet"),
        (workbook(a=[["x"], [1]], b=[["x"], [2]]), "--sheet"),
        (workbook(a=[["x"], [1.5], ["2,5"], ["12.000"]]), "row 4.*--decimal"),
    ],
    # Workers must collect the same ids, and packed files begin with the time when they were made.
    ids=lambda value: ascii(value[:20]) if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, ["x"]).numbers("x")


def test_unpacked_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(text, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(InputError, match="unpacks to over 10 bytes"):
        read(SAVED["gzip"])


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["+1", "−2.50", ".7", "1e-5", "1.5E+3", "-0.0", "5.", "12.5 %"], {}, "1 -2.5 .7 1e-5 1500 0 5 .125"),
        (["1,234.5", "1,234", "1 000", "1'000", "1,23,456"], {}, "1234.5 1234 1000 1000 123456"),
        (["1.234,5", "12.000", "1,234"], {}, "1234.5 12000 1.234"),
        (["1,234", "0,125"], {}, "1.234 .125"),
        (["1.234"], {}, "1.234"),
        (["1.234", "1,234"], {"decimal": ","}, "1234 1.234"),
        (["1,234"], {"decimal": "."}, "1234"),
        ([1.234, "1.235"], {"decimal": ","}, "1.234 1235"),
        (["-200", "-200,0", "2,6", "?"], {"missing": ("-200", "?")}, "_ _ 2.6 _"),
        (["1", "1.00000000000000001"], {"missing": ("1",)}, "_ 1.00000000000000001"),
        ([0.1 + 0.2, 1e-12, 1e22], {}, "0.30000000000000004 1e-12 1e22"),
        (np.array([0.1], dtype=np.float32), {}, "0.1"),
        ([], {}, ""),
        ([None], {}, "_"),
    ],
)
def test_numbers_are_exact(cells, options, expected):
    assert numbers(read_table({"x": cells}, Dialect(**options))) == decimals(expected)


def test_numbers_match_the_decimal_module_and_have_one_form():
    draw = random.Random(1)

    def digits():
        return "".join(draw.choices("0001599", k=draw.randint(1, 14)))

    cells = [f"{draw.choice('+-')}{digits()}.{digits()}{draw.choice(['', 'e7', 'E-30'])}" for _ in range(3000)]
    table = read_table({"x": cells})
    assert numbers(table) == [Context(prec=18).create_decimal(cell) for cell in cells]
    assert all(m % 10 or (m, e) == (0, 0) for m, e, _ in zip(*table.numbers("x")))


def test_translation_comes_before_numbers():
    table = read_table({"x": [">50K.", "2,5", "no"]})
    assert numbers(table, translate={">50K.": "1", "no": "0.5"}) == decimals("1 2.5 0.5")


def test_workbook_keeps_digits_dates_and_row_numbers(read):
    rows = [[], ["x", "on", "ok"], [1e-12, date(2024, 2, 1), True], [1.23456789012345, datetime(2024, 2, 1, 3), False]]
    table = read(workbook(notes=[["about"]], data=rows), ["x"])
    assert numbers(table) == decimals("1e-12 1.23456789012345")
    assert table.text("on").to_list() == ["2024-02-01", "2024-02-01 03:00:00"]
    assert (table.levels("ok")[0], table.place(1)) == (["true", "false"], "t.csv, row 4")
    assert read(workbook(notes=[["about"]], data=rows), sheet="Notes").columns == ["about"]


def test_floats_are_lenient(read):
    values, blank = read("id;x\na;0,5\nb;\nc;high\n").floats("x")
    np.testing.assert_array_equal(values, [0.5, np.nan, np.nan])
    assert blank.tolist() == [False, True, False]


def test_levels_follow_the_decimal_mark_but_lists_do_not(read):
    levels, codes = read("id;x\na;3,0\nb; 3,0\nc;\nd;?\ne;1\n", missing=("?",)).levels("x")
    assert (levels, codes.tolist()) == (["3.0", "1"], [0, 0, -1, -1, 1])
    assert read('{"a": {"x": [1, 2]}}').levels("a.x")[0] == ["1,2"]
    assert read("id,x\na,\n").levels("x")[1].tolist() == [-1]


@pytest.mark.parametrize(("cell", "message"), [(" ", "blank"), ("a\0", "NUL"), ("é" * 501, "1,000 bytes")])
def test_bad_ids(cell, message):
    with pytest.raises(InputError, match=f"row 2, column id.*{message}"):
        read_table({"id": ["a", cell]}).ids(["id"])


@pytest.mark.parametrize(
    ("cells", "order", "expected"),
    [
        (["2024-02-01"], None, (2024, 2, 1)),
        (["2024-02-01T03:00:00+02:00"], None, (2024, 2, 1, 1)),
        (["2024/2/1 1:05 PM"], None, (2024, 2, 1, 13, 5)),
        (["01/02/2024", "13/02/2024"], None, (2024, 2, 1)),
        (["01/02/2024", "02/13/2024"], None, (2024, 1, 2)),
        (["01/02/24"], "mdy", (2024, 1, 2)),
        (["01.02.2024"], None, (2024, 2, 1)),
        (["Feb 1st, 2024"], None, (2024, 2, 1)),
        (["1-Feb-24"], None, (2024, 2, 1)),
    ],
)
def test_dates(cells, order, expected):
    values, blank = read_table({"on": [*cells, None]}, Dialect(dates=order)).dates("on")
    assert (values[0], blank[0], blank[-1]) == (datetime(*expected, tzinfo=UTC).timestamp() * 10**6, False, True)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024"], "--dates dmy"),
        (["13/01/2024", "01/13/2024"], "row 2.*another order"),
        (["2024-02-30"], "no date"),
    ],
)
def test_unclear_dates(cells, message):
    with pytest.raises(InputError, match=message):
        read_table({"on": cells}).dates("on")


def test_kinds():
    cells = {"0.5": "number", "1,5": "number", "007": "text", "1" * 19: "text", "1.2.10": "text", "1/2/2024": "date"}
    assert {cell: read_table({"x": [cell, None]}).kind("x") for cell in cells} == cells
    assert read_table({"x": [None]}).kind("x") == "text"


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "jsonl", "parquet"])
def test_written_tables_read_back(tmp_path, ending):
    ids = ["007", "=1+1", "+x", "-x", "@x", "'=x", "'a", "-5", 'a,"b"', "é;1", "1.10"]
    path = tmp_path / f"todo.{ending}"
    write_table(path, {"id": ids, "label": [None] * len(ids), "n": np.arange(len(ids))})
    table = read_table(path)
    assert (table.ids(["id"]).to_list(), table.levels("id")[0], table.text("label").count()) == (ids, ids, 0)
    assert numbers(table, "n") == list(range(len(ids)))
    with pytest.raises(InputError, match="--force"):
        write_table(path, {"id": ["a"]})
    write_table(path, {"id": ["a"]}, force=True)
    assert len(read_table(path)) == 1


def test_formulas_stay_text(tmp_path, capsys):
    write_table("-", {"id": ["=1+1"], "x": [-1]})
    assert capsys.readouterr().out == "id,x\n'=1+1,-1\n"
    write_table(tmp_path / "t.xlsx", {"id": ["=1+1", "007"]})
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [("=1+1", "s"), ("007", "s")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_decoding_leaves_quotes_and_markup_alone(encoding):
    written = '<?xml encoding="koi8-r"?> “café” &amp; €'
    assert decode_text(written.encode(encoding)) == written


def test_light_names_do_not_import_polars():
    code = "import sys, upheld.tables.text; from upheld.tables import Dialect; print('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
