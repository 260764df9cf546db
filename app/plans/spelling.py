"""Slips that would admit. A misspelt text matches nobody, which turns a count of errors into 0. A misspelt parent links
no sources, which counts them twice.
"""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from upheld.ledger import events
from upheld.ledger.errors import Refused
from upheld.ledger.syntax import ONE, Attribute, Call, Compare, Expression, Text, walk
from upheld.projections.channels import canonical
from upheld.projections.evaluation import Rows
from upheld.projections.parsing import written
from upheld.projections.state import State


def require_spelling(state: State, body: events.Claim | events.Relation) -> None:
    """Refuse a text that no subject has, if it resembles one that some have. Any other may yet arrive."""
    for node in _nodes(body):
        match node:
            case Compare("==" | "!=", Attribute() as attribute, Text() as text) | Compare(
                "==" | "!=", Text() as text, Attribute() as attribute
            ):
                _require_known(state, body.population, attribute, text)


def _nodes(body: events.Claim | events.Relation) -> Iterator[Expression]:
    """A test that all subjects of a mean must pass is left out: if none does, the claim is OPEN and says why."""
    if isinstance(body, events.Relation):
        for expression in (body.where, *body.formulas):
            yield from walk(expression)
        return
    for term in body.terms:
        spared = set(_conditions(term.denominator))
        for expression in (term.numerator, term.denominator or ONE):
            yield from (node for node in walk(expression) if node not in spared)


def _conditions(node: Expression | None) -> Iterator[Expression]:
    if isinstance(node, Call) and node.function in ("and", "multiply"):
        for argument in node.arguments:
            yield from _conditions(argument)
    elif isinstance(node, Compare) and node.operator == "==":
        yield node


def _require_known(state: State, population: str, attribute: Attribute, text: Text) -> None:
    if Rows(state, population).truth(Compare("==", attribute, text)).any():
        return
    wanted = canonical(text.value, False)
    if any(wanted == canonical(level, False) for view in state.channels.values() for level in view.channel.levels):
        return  # A class that a model never predicts.
    if text.value in (*state.populations[population].attributes, *state.channels):
        raise Refused(
            f"{text.value!r} in quotes is a text that no subject has; write {written(text.value)} without them"
        )
    digits = re.findall(r"\d+", wanted)
    held = {
        canonical(label, False): label
        for label in state.populations[population].attribute(attribute.name).labels
        if re.findall(r"\d+", label) == digits  # Another week or site is no slip.
    }
    near = get_close_matches(wanted, held, 1, 0.75) or [
        each for each in held if each and wanted and (each.startswith(wanted) or wanted.startswith(each))
    ]
    if near:
        raise Refused(
            f"no subject has {text.value!r} as its {attribute.name!r}. Did you mean {held[near[0]]!r}? "
            "If not, declare this once a subject has it"
        )


def require_distinct_parents(parents: Iterable[str], known: Iterable[str] = (), shuffled: bool = False) -> None:
    """Refuse a new parent that differs from another only in case or punctuation, or with `shuffled` in order."""

    def key(name: str) -> object:
        letters = re.sub(r"[\W\d_]", "", name.casefold())
        if len(letters) < 3:
            return name
        return "".join(sorted(letters)) if shuffled and len(letters) > 4 else letters, *re.findall(r"\d+", name)

    exact = set(known)
    seen = {key(name): name for name in exact}
    for name in parents:
        if name not in exact and (other := seen.setdefault(key(name), name)) != name:
            raise Refused(f"parents {name!r} and {other!r} would count apart; spell them alike, or plainly apart")
