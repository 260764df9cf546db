"""A misspelt text matches nobody, which would turn a count of errors into 0 and admit the claim."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from upheld.ledger import events
from upheld.ledger.errors import Refused
from upheld.ledger.syntax import Attribute, Call, Compare, Expression, Text, walk
from upheld.projections.channels import canonical
from upheld.projections.evaluation import Rows
from upheld.projections.state import State


def require_spelling(state: State, body: events.Claim | events.Relation) -> None:
    """Refuse a text that no subject has, if it resembles one that some have. Any other may yet arrive."""
    for node in _tests(body):
        for one, other in ((node.left, node.right), (node.right, node.left)):
            if isinstance(one, Attribute) and isinstance(other, Text):
                _require_known(state, body.population, one, other)


def _tests(body: events.Claim | events.Relation) -> Iterator[Compare]:
    """A test that all subjects of a mean must pass is left out: if none does, the claim is OPEN and says why."""
    parts: list[tuple[Expression, Iterable[Expression]]]
    if isinstance(body, events.Relation):
        parts = [(each, ()) for each in (body.where, *body.formulas)]
    else:
        parts = [(term.numerator, set(_conditions(term.denominator))) for term in body.terms]
        parts += [(term.denominator, set(_conditions(term.denominator))) for term in body.terms if term.denominator]
    for expression, spared in parts:
        for node in walk(expression):
            if isinstance(node, Compare) and node.operator in ("==", "!=") and node not in spared:
                yield node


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
    held = {
        canonical(label, False): label
        for label in state.populations[population].attribute(attribute.name).labels
        if re.findall(r"\d+", label) == re.findall(r"\d+", wanted)  # Another week or site is no slip.
    }
    near = get_close_matches(wanted, held, 1, 0.75) or [
        each for each in held if each and wanted and (each.startswith(wanted) or wanted.startswith(each))
    ]
    if near:
        raise Refused(
            f"no subject has {text.value!r} as its {attribute.name!r}. Did you mean {held[near[0]]!r}? "
            "If not, declare this once a subject has it"
        )
