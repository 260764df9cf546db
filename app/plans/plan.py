"""The shape of a plan, and reading one from TOML, JSON or a dict."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from upheld.arguments import rational
from upheld.ledger.errors import InputError, NewerRelease, StorageError
from upheld.ledger.events import AttributeType
from upheld.projections.state import lookup
from upheld.tables.text import decode_text, read_bytes

T = TypeVar("T")

MAX_PLAN_BYTES = 1 << 24
TABLES = ("premises", "populations", "channels", "relations", "claims", "monitors", "gates")


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class PopulationPlan(Entry, frozen=True):
    file: Any
    id: str | int | list[str | int] | None = None
    attributes: list[str | int | dict[str, str | int]] | dict[str, str | int] = []
    constants: dict[str, Any] = {}
    types: dict[str, AttributeType] = {}
    header: bool = True
    sep: str | None = None
    decimal: str | None = None
    skip: int | None = None
    missing: Any = None
    dates: str | None = None
    sheet: str | None = None


class ChannelPlan(Entry, frozen=True):
    type: Literal["binary", "category", "number"]
    population: str | None = None
    levels: list[Any] | None = None
    range: tuple[Fraction, Fraction] | None = None
    decimals: int | None = None


class RelationPlan(Entry, frozen=True):
    map: str | None = None
    holds: str | list[str] | None = None
    where: str | None = None
    premises: str | list[str] = []


class ClaimPlan(Entry, frozen=True):
    that: str
    requires: str | list[str] = []
    population: str | None = None


class Plan:
    """`tables` maps each table's name to its entries, as yet unchecked. Files are relative to `folder`."""

    def __init__(self, source: object, variables: Mapping[str, object]) -> None:
        self.name, self.folder = "plan", Path()
        if isinstance(source, str | os.PathLike):
            self.folder = Path(source).parent
            self.name, content = read_bytes(source)
            source = self._parse(content)
        if not isinstance(source, Mapping):
            raise InputError("a plan is a TOML file, or a dict of the same shape")
        with self.at(""):
            self.tables: dict[str, dict[str, Any]] = _filled(source, variables)
            for name, entries in self.tables.items():
                lookup(dict.fromkeys(TABLES, True), name, "table of a plan")
                if not isinstance(entries, dict):
                    raise InputError(f"{name} must be a table of named entries, as in [{name}.NAME]")

    def _parse(self, content: bytes) -> object:
        if len(content) > MAX_PLAN_BYTES:
            raise InputError(
                f"{self.name} is over {MAX_PLAN_BYTES >> 20} MiB; a plan names tables and does not hold them"
            )
        text = re.sub(r"\r+\n?", "\n", decode_text(content))
        try:
            return (json.loads if text.lstrip().startswith("{") else tomllib.loads)(text, parse_float=Decimal)
        except (ValueError, RecursionError) as error:
            hint = "; use straight quotes" if re.search("[“”‘’]", text) else "; use plain spaces" * ("\u00a0" in text)
            raise InputError(f"{self.name} is no valid plan: {error}{hint}") from None

    @contextmanager
    def at(self, key: str) -> Iterator[None]:
        """Name this place in any complaint from within."""
        try:
            yield
        except (NewerRelease, StorageError):
            raise
        except InputError as error:
            place = self.name if not key or str(error).startswith(key) else f"{self.name}, {key}"
            error.args = (f"{place}: {error}",)
            raise

    def entries(self, table: str, kind: type[T]) -> Iterator[tuple[str, T]]:
        for name, entry in self.tables.get(table, {}).items():
            with self.at(f"{table}.{name}"):
                read = converted(entry, kind)
            yield name, read


def converted(entry: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(entry, kind, dec_hook=lambda _, value: rational(value, "a value"))
    except msgspec.ValidationError as error:
        problem = (
            str(error)
            .replace("Object contains unknown field", "unknown key")
            .replace("Object missing required field", "it needs the key")
        )
        fields = getattr(kind, "__struct_fields__", ())
        keys = f"; it takes {', '.join(fields)}" if "unknown key" in problem and " - at " not in problem else ""
        raise InputError(problem.replace("`$.", "`") + keys) from None


def level_text(value: object) -> str:
    """A level or an action, which may be written as a number."""
    if isinstance(value, Mapping | list) or value is None:
        raise InputError("a level or an action is text or a number")
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:f}" if isinstance(value, Decimal) else str(value).strip()


def _filled(value: Any, variables: Mapping[str, object], depth: int = 0) -> Any:
    """The plan with each ${name} replaced."""
    if isinstance(value, str):
        return re.sub(r"\$\{(\w+)\}", lambda found: _variable(found[1], variables), value)
    if depth > 8:
        return value
    if isinstance(value, Mapping):
        return {
            _filled(key, variables): each
            if key == "file" and not isinstance(each, str)
            else _filled(each, variables, depth + 1)
            for key, each in value.items()
        }
    return [_filled(each, variables, depth + 1) for each in value] if isinstance(value, list | tuple) else value


def _variable(name: str, variables: Mapping[str, object]) -> str:
    if name not in variables:
        raise InputError(f"it uses ${{{name}}}; give its value with --set {name}=VALUE")
    return str(variables[name])
