"""From cases as JSON or Python objects to a batch. An opinion that cannot be read is kept, and marked so."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from fractions import Fraction
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np

from upheld.ledger.errors import InputError
from upheld.ledger.events import Context, Gate
from upheld.projections.gates.batch import EVIDENCE, MISSING, PROBABILITIES, UNREADABLE, VOTE, Batch
from upheld.projections.gates.context import is_set, number, spelled
from upheld.projections.gates.limits import MAX_NAME_CHARACTERS, MAX_OPINIONS, NO_NAME, is_name
from upheld.projections.texts import text_key
from upheld.tables.dialect import NOT_AVAILABLE

CASE_KEYS = ("case", "opinions", "context", "parents")
OPINION_KEYS = ("source", "p", "vote", "evidence", "quality", "conflict", "parents", "missing", "context")
_BRACKETED = re.compile(r"[\[({][^\[({]*[\])}]")
_ITEM, _WORD = (re.compile(rf"""\s*(?:'([^']*)'|"([^"]*)"|([^,;|{gap}]+))""") for gap in ("", r"\s"))
_SPACED = re.compile(r"""(?:[\s\d.+-]|'[^']*'|"[^"]*"|None|nan)*""")
_FORMS = {"p": PROBABILITIES, "vote": VOTE, "evidence": EVIDENCE}


@lru_cache(maxsize=1024)
def known_key(key: object, known: tuple[str, ...]) -> str | None:
    """Other keys are passed over, unless they look like a slip: a misspelt quality would otherwise count as 1."""
    name = str(key).strip().lower()
    if name not in known and (near := get_close_matches(name, known, 1, 0.82)):
        raise InputError(f"{key!r} is not read; did you mean {near[0]!r}? Correct it, or leave it out")
    return name if name in known else None


def _index_among(names: Sequence[str], text: str) -> int:
    """Or -1. Letter case counts only where it tells two names apart."""
    for cased in (True, False):
        found = [at for at, name in enumerate(names) if text_key(name, cased) == text_key(text, cased)]
        if len(found) == 1:
            return found[0]
    return -1


@lru_cache(maxsize=4096, typed=True)
def action_named(gate: Gate, value: object) -> int:
    return _index_among(gate.actions, str(value).strip())


def as_declared(gate: Gate, batch: Batch) -> Batch:
    """The batch with each source spelled as the gate declares it."""
    declared = [source.name for source in gate.sources]
    if not declared or not (strange := set(batch.source_names).difference(declared)):
        return batch
    meant = {name: declared[at] for name in strange if (at := _index_among(declared, name)) >= 0}
    return batch.with_sources([meant.get(name, name) for name in batch.source_names])


def parents_in(text: str) -> list[str]:
    """The names in a cell, which may be a list as Python, numpy, JSON or SQL prints one."""
    text, item = text.strip(), _ITEM
    if _BRACKETED.fullmatch(text):
        text, item = text[1:-1], _WORD if _SPACED.fullmatch(text[1:-1]) else _ITEM
    return [name for found in item.findall(text) if (name := "".join(found).strip()) and name not in NOT_AVAILABLE]


def are_single_names(texts: Sequence[str]) -> bool:
    """Whether each of these trimmed cells surely names just one parent. This is far quicker than reading them."""
    is_plain = not re.search(r"[^\w .:/+=#@-]", "".join(texts)) and set(NOT_AVAILABLE).isdisjoint(texts)
    return is_plain and max(map(len, texts), default=0) <= MAX_NAME_CHARACTERS


def _parents(given: Any) -> list[str]:
    if given is None or isinstance(given, str) or not isinstance(given, Iterable):
        return parents_in(str(given))
    return [_name(each, "parent") for each in given if str(each).strip() not in NOT_AVAILABLE]


def _name(value: object, what: str) -> str:
    name = value.strip() if isinstance(value, str) else spelled(value) if isinstance(value, Number) else None  # type: ignore[arg-type]
    if name is None or not is_name(name):
        raise InputError(f"it has no {what}; give one" if value is None else f"the {what} {value!r:.60} {NO_NAME}")
    return name


def _number(value: object) -> float:
    if type(value) is float:
        return value
    if isinstance(value, Fraction):
        value = round(value * 10**30) * 1e-30 if abs(value) < 10**30 else None
    return number(str(value).strip()) if isinstance(value, str | Number) else math.nan


def _context(given: object, above: str = "") -> Context:
    if not isinstance(given, Mapping):
        raise InputError('a context is a table of names and values, as in {"command": "hand over"}')
    found: Context = {}
    for key, value in given.items():
        if isinstance(value, Mapping) and above.count(".") < 8:
            found |= _context(value, f"{above}{key}.")
        else:
            is_plain = value is None or type(value) in (bool, float) or (type(value) is int and abs(value) < 1 << 63)
            found[f"{above}{key}"] = value if is_plain else str(value).strip()
    return found


class _Builder:
    def __init__(self, gate: Gate, rename: Mapping[str, str]) -> None:
        self._gate, self._rename, self._size = gate, rename, len(gate.actions)
        self.ids: list[str] = []
        self._counts, self._sources, self._forms, self._linking, self._linked = (list[int]() for _ in range(5))
        self._numbers: list[float] = []
        self._source_names, self._parent_names = dict[str, int](), dict[str, int]()
        self._case_contexts, self._contexts = dict[int, Context](), dict[int, Context]()
        self._verbatim: dict[int, str] = {}

    def _fields(self, given: object, known: tuple[str, ...], what: str) -> Mapping[Any, Any]:
        if not isinstance(given, dict | Mapping):
            raise InputError(f"{given!r:.60} is no {what}; give an object with {known[0]!r} and {known[1]!r}")
        if not self._rename and not given.keys() - known:
            return given
        return {known_key(self._rename.get(key, key), known): value for key, value in given.items()}

    def add_case(self, given: object) -> None:
        case = self._fields(given, CASE_KEYS, "case")
        opinions = case.get("opinions")
        if not isinstance(opinions, list | tuple) or len(opinions) > MAX_OPINIONS:
            raise InputError(f"a case needs `opinions`, a list of up to {MAX_OPINIONS:,}")
        if case.get("context"):
            self._case_contexts[len(self.ids)] = _context(case["context"])
        self.ids.append(_name(case.get("case"), "case id"))
        self._counts.append(len(opinions))
        shared = _parents(case["parents"]) if "parents" in case else []
        for opinion in opinions:
            self._add_opinion(self._fields(opinion, OPINION_KEYS, "opinion"), shared)

    def _add_opinion(self, opinion: Mapping[Any, Any], shared: list[str]) -> None:
        at, names = len(self._forms), self._source_names
        self._sources.append(names.setdefault(_name(opinion.get("source"), "source"), len(names)))
        for parent in (*shared, *_parents(opinion["parents"])) if "parents" in opinion else shared:
            self._linking.append(at)
            self._linked.append(self._parent_names.setdefault(_name(parent, "parent"), len(self._parent_names)))
        if opinion.get("context"):
            self._contexts[at] = _context(opinion["context"])
        given = [key for key in _FORMS if opinion.get(key) is not None]
        form, numbers = UNREADABLE, [1.0, 0.0] + [0.0] * self._size
        if is_set(opinion.get("missing")):
            form = MISSING
        elif len(given) == 1 and (values := self._values(given[0], opinion[given[0]])):
            form = _FORMS[given[0]]
            numbers = [_number(opinion.get("quality", 1.0)), _number(opinion.get("conflict", 0.0)), *values]
        if form == UNREADABLE or math.isnan(sum(numbers)):
            kept = {key: opinion[key] for key in (*_FORMS, "quality", "conflict") if key in opinion}
            self._verbatim[at] = json.dumps(kept, default=str, skipkeys=True)
        self._forms.append(form)
        self._numbers += numbers

    def _values(self, key: str, given: Any) -> list[float] | None:
        if key != "vote" and not isinstance(given, dict | Mapping):
            is_list = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim == 1)
            return list(map(_number, given)) if is_list and len(given) == self._size else None
        if key == "vote" and not isinstance(given, str | Number):
            return None
        named = {
            action_named(self._gate, name): value for name, value in ({given: 1.0} if key == "vote" else given).items()
        }
        if -1 in named or (key != "vote" and len(named) < len(given)):
            return None
        return [_number(named.get(action, 0.0)) for action in range(self._size)]

    def batch(self) -> Batch:
        counts, sources, forms, linking, linked = (
            np.array(each, dtype=np.int64)
            for each in (self._counts, self._sources, self._forms, self._linking, self._linked)
        )
        return Batch(
            self.ids,
            counts,
            list(self._source_names),
            sources,
            forms,
            np.array(self._numbers, dtype=float).reshape(-1, 2 + self._size).T,
            list(self._parent_names),
            linking,
            linked,
            self._case_contexts,
            self._contexts,
            self._verbatim,
        )


def are_cases(rows: Sequence[object], rename: Mapping[str, str]) -> bool:
    """Whether these are whole cases, and not the rows of a long table."""
    if not rows or not isinstance(rows[0], Mapping):
        return True
    return not any(str(rename.get(key, key)).strip().lower() == "source" for key in rows[0])


def batch_of_documents(
    gate: Gate, cases: Sequence[object], rename: Mapping[str, str], place: Callable[[int], str]
) -> Batch:
    builder = _Builder(gate, rename)
    for at, case in enumerate(cases):
        try:
            builder.add_case(case)
        except InputError as error:
            raise InputError(f"{place(at)}: {error}") from None
    return builder.batch()
