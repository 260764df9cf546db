"""A misspelt text matches nobody, which would turn a count of errors into 0 and admit the claim."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from upheld.ledger import events
from upheld.ledger.errors import Refused
from upheld.ledger.syntax import ONE, Attribute, Call, Compare, Expression, Text, walk
from upheld.projections.channels import canonical
from upheld.projections.evaluation import Rows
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
