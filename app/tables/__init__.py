"""Tables as people save them, read exactly, and tables for people to fill in.

Names that need polars are loaded on first use, so that commands without a table do not pay for the import.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from upheld.tables.dialect import Dialect
from upheld.tables.text import decode_text, read_bytes

if TYPE_CHECKING:
    from upheld.tables.numerals import Decimals
    from upheld.tables.reading import read_table
    from upheld.tables.table import Table
    from upheld.tables.writing import write_table

__all__ = ["Decimals", "Dialect", "Table", "decode_text", "read_bytes", "read_table", "write_table"]

_MODULES = {"Decimals": "numerals", "Table": "table", "read_table": "reading", "write_table": "writing"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
