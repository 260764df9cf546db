"""Origins: the connected components of "shares a parent", found for all the cases of a batch at once."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct

from upheld.ledger.columns import Array
from upheld.ledger.errors import InputError, Refused
from upheld.projections.gates.batch import MISSING, Batch
from upheld.projections.gates.policy import Policy
from upheld.projections.grouping import components, spans

Counting: TypeAlias = Literal["separate", "merged"] | Mapping[str, int] | None
"""A partition in place of the provenance: every opinion apart, all together, or each source's group."""


class Layout(Struct, frozen=True, eq=False):
    """A slot for each opinion and each expected source that gave none, in order of case and then origin.

    A case with nothing else has one slot, of the last name, which is empty.
    """

    names: list[str]
    sources: Array  # each slot's index in `names`
    opinions: Array  # each slot's index in the batch, or -1
    revoked: Array  # slots that rest on a revoked premise
    stray: Array  # slots of undeclared sources that are linked to no declared one
    cases: Array  # each slot's case
    origin_slots: Array  # each origin's first slot
    case_slots: Array  # each case's first slot
    case_origins: Array  # each case's first origin
    scales: Array  # two rows: each slot's scale, as given and in units


class _Shape(Struct, frozen=True, eq=False):
    """All that a layout depends on. `silent` marks the opinions that name an absent source."""

    counts: Array
    source_names: tuple[str, ...]
    sources: Array
    silent: Array
    parent_names: tuple[str, ...]
    link_opinions: Array
    link_parents: Array


class _Parentless(Exception):
    pass


def find_layout(policy: Policy, batch: Batch, counting: Counting = None) -> Layout:
    """Where every case has the provenance of the first, its origins are found once, and remembered."""
    silent = batch.forms == MISSING
    try:
        if counting is None and _alike(batch, silent):
            count, links = int(batch.counts[0]), len(batch.link_opinions) // len(batch)
            columns = (batch.sources[:count], silent[:count], batch.link_opinions[:links], batch.link_parents[:links])
            names = tuple(batch.source_names), tuple(batch.parent_names)
            layout = _one_case(policy, *names, *(tuple(column.tolist()) for column in columns))
            return layout if len(batch) == 1 else _repeated(layout, len(batch), count)
        shape = _Shape(
            batch.counts,
            tuple(batch.source_names),
            batch.sources,
            silent,
            tuple(batch.parent_names),
            batch.link_opinions,
            batch.link_parents,
        )
        return _lay_out(policy, shape, counting)
    except _Parentless as error:
        case, source = error.args
        raise Refused(
            f"case {batch.ids[case]!r}: source {source!r} has no parents, and is never assumed independent; "
            f"give it parents, or give gate {policy.gate.name} an `independent` premise"
        ) from None


def _alike(batch: Batch, silent: Array) -> bool:
    cases = len(batch)
    if cases == 1:
        return True
    count = batch.counts[0]
    if (batch.counts != count).any() or len(batch.link_opinions) % cases:
        return False
    places = batch.link_opinions.reshape(cases, -1) - np.arange(cases)[:, None] * count
    columns = (batch.sources, silent, places, batch.link_parents)
    return all((rows == rows[0]).all() for rows in (column.reshape(cases, -1) for column in columns))


@lru_cache(maxsize=256)
def _one_case(policy: Policy, sources: tuple[str, ...], parents: tuple[str, ...], *columns: tuple[int, ...]) -> Layout:
    codes, silent, link_opinions, link_parents = (np.array(column, dtype=np.int64) for column in columns)
    shape = _Shape(np.array([len(codes)]), sources, codes, silent > 0, parents, link_opinions, link_parents)
    return _lay_out(policy, shape, None)


def _repeated(one: Layout, cases: int, count: int) -> Layout:
    each, slots = np.arange(cases), len(one.sources)
    return Layout(
        one.names,
        np.tile(one.sources, cases),
        (one.opinions + each[:, None] * np.where(one.opinions < 0, 0, count)).ravel(),
        np.tile(one.revoked, cases),
        np.tile(one.stray, cases),
        np.repeat(each, slots),
        (one.origin_slots + each[:, None] * slots).ravel(),
        each * slots,
        each * len(one.origin_slots),
        np.tile(one.scales, cases),
    )


def _lay_out(policy: Policy, shape: _Shape, counting: Counting) -> Layout:
    gate, declared, cases = policy.gate, len(policy.declared), len(shape.counts)
    index = {name: code for code, name in enumerate(policy.declared)}
    codes = np.array([index.setdefault(name, len(index)) for name in shape.source_names], dtype=np.int64)
    names = [*index, ""]

    # A member is one source in one case, however many opinions it gave.
    firsts = np.arange(cases) * len(names)
    given = np.repeat(firsts, shape.counts) + codes[shape.sources]
    keys, member_of = np.unique(np.append(given, firsts[:, None] + policy.expected), return_inverse=True)
    member_of = member_of[: len(given)]
    member_cases, sources = np.divmod(keys, len(names))
    named, spoke = _marked(member_of, len(keys)), _marked(member_of[~shape.silent], len(keys))

    members, parents, parentless = _links(policy, shape, names, sources, member_of)
    resting = [not policy.revoked.isdisjoint(source.premises) for source in gate.sources]
    revoked = np.array(resting + [False] * (len(names) - declared))[sources]
    if gate.independent is None:
        needy = spoke & (sources < declared) if declared else named
        if len(orphans := np.flatnonzero(parentless & needy)):
            raise _Parentless(member_cases[orphans[0]], names[sources[orphans[0]]])
    elif gate.independent in policy.revoked:
        revoked |= parentless
    detached = ~spoke & ~revoked & (gate.missing in ("remove", "isolate"))
    linked = ~detached[members]
    labels = components(len(keys), members[linked], member_cases[members[linked]] + parents[linked] * cases)
    stray = ~_marked(labels[sources < declared], len(keys))[labels] & ~detached & (declared > 0)

    slots = np.append(member_of, np.flatnonzero(~named))
    opinions = np.append(np.arange(len(given)), np.full(len(slots) - len(given), -1))
    if gate.missing == "remove":
        slots, opinions = slots[~detached[slots]], opinions[~detached[slots]]
    if counting is not None:
        groups = _groups(counting, names)[sources[~detached]]
        labels = components(len(keys), np.flatnonzero(~detached), member_cases[~detached] + groups * cases)
    empty = np.flatnonzero(~_marked(member_cases[slots], cases))

    def padded(values: Array, filler: int | Array) -> Array:
        return np.append(values, np.broadcast_to(filler, len(empty)).astype(values.dtype))

    slot_cases, slot_labels = padded(member_cases[slots], empty), padded(labels[slots], 0)
    order = np.argsort(slot_cases * (len(keys) + 1) + slot_labels, kind="stable")
    slot_cases, slot_sources = slot_cases[order], padded(sources[slots], len(names) - 1)[order]
    new_case = np.diff(slot_cases, prepend=-1) > 0
    origin_slots = np.flatnonzero(new_case | (np.diff(slot_labels[order], prepend=-1) != 0) | (counting == "separate"))
    scales = np.array(policy.scales + [policy.default_scale] * (len(names) - declared)).T
    return Layout(
        names,
        slot_sources,
        padded(opinions, -1)[order],
        padded(revoked[slots], False)[order],
        padded(stray[slots], False)[order],
        slot_cases,
        origin_slots,
        np.flatnonzero(new_case),
        np.flatnonzero(new_case[origin_slots]),
        scales.take(slot_sources, axis=1),
    )


def parent_keys(names: Sequence[str]) -> list[str]:
    """Names that differ only as `Cam-17` does from `cam_17.0` are one parent. A needless link only lowers a budget."""
    text = unicodedata.normalize("NFC", "\0".join([*names, ""]).casefold())
    if text.count("\0") != len(names):
        raise Refused("the name of a source or a parent holds a NUL")
    text = re.sub(r"\.0+\0", "\0", text).replace("_", "-").replace(" ", "-")
    return re.sub(r"-(?:(?<![0-9]-)|(?![0-9]))", "", text).split("\0")[:-1]


def _links(
    policy: Policy, shape: _Shape, names: list[str], sources: Array, member_of: Array
) -> tuple[Array, Array, Array]:
    """Pairs of a member and a parent, in two columns; then the members that have no parent but themselves."""
    own, index = policy.gate.independent is not None, dict[str, int]()
    standing = [(*policy.parents.get(name, ()), *(name,) * own) for name in names]
    flat, given = (
        np.array([index.setdefault(key, len(index)) for key in parent_keys(each)], dtype=np.int64)
        for each in ([parent for each in standing for parent in each], shape.parent_names)
    )
    lengths = np.array([len(each) for each in standing])
    counts, linked = lengths[sources], member_of[shape.link_opinions]
    members = np.append(np.repeat(np.arange(len(sources)), counts), linked)
    parents = np.append(flat[spans((np.cumsum(lengths) - lengths)[sources], counts)], given[shape.link_parents])
    return members, parents, (counts == own) & ~_marked(linked, len(sources))


def _groups(counting: Counting, names: list[str]) -> Array:
    if not isinstance(counting, Mapping):
        return np.zeros(len(names), dtype=np.int64)
    for name in names[:-1]:
        if name not in counting:
            raise InputError(f"the partition leaves out source {name!r}; put every source in one group")
    return np.array([counting[name] for name in names[:-1]], dtype=np.int64)


def _marked(indices: Array, size: int) -> Array:
    marks = np.zeros(size, dtype=bool)
    marks[indices] = True
    return marks
