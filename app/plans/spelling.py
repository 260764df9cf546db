"""Slips that would admit. A misspelt text matches nobody, which turns a count of errors into 0. A misspelt parent links
no sources, which counts them twice.
"""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from upheld.ledger import events
from upheld.ledger.errors import Refused
from upheld.ledger.syntax import ONE, Attribute, Call, Compare, Expression, Number, Text, walk
from upheld.projections.channels import canonical, numeral
from upheld.projections.evaluation import Rows
from upheld.projections.gates.origins import parent_keys
from upheld.projections.parsing import written
from upheld.projections.state import State


def require_spelling(state: State, body: events.Claim | events.Relation) -> None:
    """Refuse a text that no subject has, if it resembles one that some have. Any other may yet arrive."""
    for node in _nodes(body):
        match node:
            case Compare("==" | "!=", Attribute() as attribute, Text() | Number() as constant) | Compare(
                "==" | "!=", Text() | Number() as constant, Attribute() as attribute
            ) if state.populations[body.population].attributes[attribute.name].type == "text":
                _require_known(state, body.population, attribute, constant)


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


def _require_known(state: State, population: str, attribute: Attribute, text: Text | Number) -> None:
    if Rows(state, population).truth(Compare("==", attribute, text)).any():
        return
    labels = state.populations[population].attribute(attribute.name).labels
    if isinstance(text, Number):
        if labels and not any(label.isdecimal() or numeral(label) is not None for label in labels):
            raise Refused(f"{attribute.name!r} holds texts such as {labels[0]!r:.60}; put the value in quotes")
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
        for label in labels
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


def require_known_parents(parents: Sequence[str], known: Sequence[str]) -> None:
    """Refuse a new parent that has the letters of a known one in another order."""

    def letters(key: str) -> object:
        word = re.sub(r"[\W\d]", "", key)
        return (*sorted(word), *re.findall(r"\d+", key)) if len(word) > 4 else key

    keys = parent_keys(known)
    near = dict(zip(map(letters, keys), known))
    for name, key in zip(parents, parent_keys(parents)):
        if key not in keys and letters(key) in near:
            raise Refused(f"no source has the parent {name!r}. Did you mean {near[letters(key)]!r}? If not, rename it")
