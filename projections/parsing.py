"""From the text of an expression to its stored form. Python's parser reads the text, and nothing is ever evaluated."""

import ast
import keyword
import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Literal, NamedTuple, NoReturn, TypeAlias

from upheld.ledger.errors import Refused
from upheld.ledger.syntax import (
    ZERO,
    Attribute,
    Blank,
    Call,
    Channel,
    Compare,
    Expression,
    Flag,
    Number,
    Operator,
    Text,
    add,
    multiply,
    negated,
    scaled,
)
from upheld.projections.channels import domain_text, is_cased, levels_of, numeral
from upheld.projections.state import State, lookup
from upheld.projections.texts import FLAGS

MAX_CHARACTERS = 20_000
MAX_DEPTH = 50
MAX_NODES = 20_000
MAX_DIGITS = 400

Kind: TypeAlias = Literal["number", "test", "text", "date", "category"]
_OPERATORS: dict[type, Operator] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
MIRRORED: dict[Operator, Operator] = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_STRAIGHTENED = {"≤": "<=", "≥": ">=", "≠": "!="}
_QUOTED_COMMENT_OR_SIGN = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|#[^\r\n]*|[≤≥≠]""")
_DAY_US = 86_400_000_000


class Typed(NamedTuple):
    node: Expression
    kind: Kind


def checked(value: Fraction) -> Fraction:
    if max(abs(value.numerator), value.denominator) > 10**MAX_DIGITS:
        raise Refused(f"a number has more than {MAX_DIGITS} digits; shorten it")
    return value


def exactly(value: Decimal) -> Fraction:
    if not value.is_finite() or abs(value.adjusted()) > MAX_DIGITS or len(value.as_tuple().digits) > MAX_DIGITS:
        raise Refused(f"a number is not finite or has more than {MAX_DIGITS} digits; shorten it")
    return checked(Fraction(value))


def tree_of(text: str) -> ast.stmt:
    """One statement, with each decimal literal replaced by the exact number that it spells."""
    if len(text) > MAX_CHARACTERS:
        raise Refused(f"an expression may have {MAX_CHARACTERS:,} characters; shorten it")
    try:
        plain = _QUOTED_COMMENT_OR_SIGN.sub(lambda found: found[1] or _STRAIGHTENED.get(found[0], ""), text)
        line = re.sub("[\n\r\t\u00a0]", " ", plain).strip().encode()
        (statement,) = ast.parse(line.decode()).body
    except SyntaxError as error:
        hint = (
            "write 5% as 0.05" if "%" in text else "it uses Python's syntax, with straight quotes and == for equality"
        )
        raise Refused(f"{error.msg} at character {error.offset or 1}; {hint}") from None
    except (ValueError, RecursionError, MemoryError):
        raise Refused("this is not one expression, or is nested too deep") from None
    level: list[ast.AST] = [statement]
    for _ in range(10 * MAX_DEPTH):
        for node in level:
            if isinstance(node, ast.Constant) and type(node.value) in (int, float):
                spelled = line[node.col_offset : node.end_col_offset].decode()
                if len(spelled) > MAX_DIGITS or re.search(r"[eE][+-]?[0-9_]{5}", spelled):
                    raise Refused(f"a number has more than {MAX_DIGITS} digits; shorten it")
                node.value = exactly(Decimal(node.value if isinstance(node.value, int) else spelled))  # type: ignore[assignment]
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return statement
    raise Refused("it is nested too deep; simplify it")


def expression_of(text: str) -> ast.expr:
    statement = tree_of(text)
    if not isinstance(statement, ast.Expr):
        raise Refused("this is no expression; write == to test equality")
    return statement.value


def name_of(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute) and (outer := name_of(node.value)):
        return f"{outer}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def spelled_as(name: str, known: Collection[str]) -> str:
    """The name, or else the one known name that it spells with underscores, as `Model_v1` does "Model v1"."""
    alike = [] if name in known else [each for each in known if _as_identifier(each) == name]
    return alike[0] if len(alike) == 1 else name


def _as_identifier(name: str) -> str:
    return "_" * name[:1].isdigit() + "_".join(re.findall(r"\w+", name)) + "_" * keyword.iskeyword(name)


def written(name: str) -> str:
    """The name as an expression would give it."""
    is_plain = all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split("."))
    return name if is_plain else _as_identifier(name)


def population_of(state: State, trees: Iterable[ast.AST]) -> str:
    """The one population whose channels, or else whose attributes, the expressions name."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    known = {*state.channels, *(name for each in state.populations.values() for name in each.attributes)}
    names = {spelled_as(name, known) for node in nodes if node not in called and (name := name_of(node))}
    found = sorted({state.channels[name].channel.population for name in names if name in state.channels})
    having = [
        name
        for name, each in state.populations.items()
        if all(n in each.attributes or n in state.channels for n in names)
    ]
    if len(found) > 1:
        found = [name for name in found if name in having] or found
    found = found or having or list(state.populations)[:1]
    if len(found) > 1:
        raise Refused(f"it could be about {found[0]!r} or {found[1]!r}; use the channels of one population")
    if not found:
        raise Refused("the ledger has no population yet; declare one first")
    return found[0]


def summands(node: ast.expr) -> list[tuple[int, ast.expr]]:
    """The signed terms of a chain of + and -, so that a long sum is not a deep one."""
    found = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        found.append((1 if isinstance(node.op, ast.Add) else -1, node.right))
        node = node.left
    return [(1, node), *found[::-1]]


class Parser:
    """Expressions about one subject of a population."""

    def __init__(self, state: State, population: str) -> None:
        self._attributes = state.population(population).attributes
        self._channels = {
            name: each.channel for name, each in state.channels.items() if each.channel.population == population
        }
        self._names = {*self._attributes, *self._channels}
        self._cased = any(map(is_cased, self._channels.values()))
        self._depth = self._nodes = 0

    def number(self, node: ast.expr) -> Expression:
        return self._as_number(self.typed(node))

    def test(self, node: ast.expr) -> Expression:
        typed = self.typed(node)
        if typed.kind == "test":
            return typed.node
        if isinstance(typed.node, Attribute | Channel):
            value = self._as_number(typed)
            if not isinstance(value, Channel) or self._channels[value.name].type == "binary":
                return value if typed.kind == "text" else Compare("!=", value, ZERO)
        raise Refused("a value stands where a test should; compare it with something, or write x in ('a', 'b')")

    def _as_number(self, typed: Typed) -> Expression:
        node, kind = typed
        if kind in ("number", "test"):
            return node
        if isinstance(node, Channel):
            if any(numeral(level) is None for level in self._channels[node.name].levels):
                raise Refused(f"the levels of {node.name!r} are no numbers; test it with == or in")
            return node
        if isinstance(node, Text) and (value := numeral(node.value.strip())) is not None:
            return Number(value)
        if isinstance(node, Attribute) and kind == "text":
            if all(label.casefold() in FLAGS for label in self._attributes[node.name].labels):
                return Flag(node.name)
        if isinstance(node, Text):
            raise Refused(f"{node.value!r:.60} is text, where a number is needed; a date compares only with a date")
        assert isinstance(node, Attribute)
        labels = self._attributes[node.name].labels
        odd = next((each for each in labels if numeral(each) is None and each.casefold() not in FLAGS), None)
        fix = f"; it holds {odd!r:.60}, so correct that or list it under `missing`" if odd else ""
        raise Refused(
            f"attribute {node.name!r} is {'a date' if kind == 'date' else 'text'}, where a number is needed{fix}"
        )

    def typed(self, node: ast.expr) -> Typed:
        self._depth, self._nodes = self._depth + 1, self._nodes + 1
        if self._depth > MAX_DEPTH or self._nodes > MAX_NODES:
            raise Refused(f"it is nested more than {MAX_DEPTH} deep or has more than {MAX_NODES:,} parts; simplify it")
        typed = self._typed(node)
        self._depth -= 1
        if isinstance(typed.node, Number):
            checked(typed.node.value)
        return typed

    def _typed(self, node: ast.expr) -> Typed:
        if name := name_of(node):
            name = spelled_as(name, self._names)
            if name in self._attributes:
                return Typed(Attribute(name, self._cased), self._attributes[name].type)
            if name not in self._channels:
                lookup(dict.fromkeys(sorted(map(written, self._names)), True), name, "attribute or channel")
                raise Refused(f"{name!r} could stand for several attributes or channels; rename them in the plan")
            return Typed(Channel(name), "number" if self._channels[name].type == "number" else "category")
        match node:
            case ast.Constant(str(text)) if text.isprintable():
                return Typed(Text(text.strip()), "text")
            case ast.Constant(value) if isinstance(value, bool | Fraction):
                return Typed(Number(Fraction(value)), "test" if isinstance(value, bool) else "number")
            case ast.UnaryOp(ast.Not(), operand):
                return Typed(negated(self.test(operand)), "test")
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return Typed(scaled(-1 if isinstance(sign, ast.USub) else 1, self.number(operand)), "number")
            case ast.BoolOp(operator, values):
                return Typed(
                    Call("and" if isinstance(operator, ast.And) else "or", tuple(map(self.test, values))), "test"
                )
            case ast.BinOp(_, ast.Add() | ast.Sub(), _):
                return Typed(add(*(scaled(sign, self.number(each)) for sign, each in summands(node))), "number")
            case ast.BinOp(left, ast.Mult() | ast.Div() as operation, right):
                return Typed(_product(self.number(left), self.number(right), isinstance(operation, ast.Div)), "number")
            case ast.Call(ast.Name("min" | "max" as function), [_, _, *_] as arguments, []):
                return Typed(Call(function, tuple(map(self.number, arguments))), "number")
            case ast.Call(ast.Name("abs"), [argument], []):
                return Typed(Call("max", (self.number(argument), scaled(-1, self.number(argument)))), "number")
            case ast.Compare(left, operators, rights):
                tests = tuple(map(self._comparison, [left, *rights], operators, rights))
                return Typed(tests[0] if len(tests) == 1 else Call("and", tests), "test")
        raise Refused(
            f"character {node.col_offset + 1} begins something that an expression cannot hold; it may use numbers, "
            "quoted text, attributes, channels, + - * /, min, max, abs, comparisons, in, is None, and, or, not"
        )

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Expression:
        if type(operator) in _OPERATORS:
            return self.compare(_OPERATORS[type(operator)], self.typed(left), self.typed(right))
        test: Expression
        if isinstance(operator, ast.In | ast.NotIn):
            if name_of(right):
                raise Refused("`in` takes a list, as in site in ('north', 'south'); it does not search within a text")
            options = right.elts if isinstance(right, ast.Tuple | ast.List | ast.Set) else [right]
            test = (
                Call("or", tuple(self.compare("==", self.typed(left), self.typed(each)) for each in options))
                if options
                else ZERO
            )
        elif (
            isinstance(right, ast.Constant)
            and right.value is None
            and isinstance(read := self.typed(left).node, Attribute)
        ):
            test = Blank(read.name)
        else:
            raise Refused("`is` tests only whether an attribute is None; use == to compare")
        return negated(test) if isinstance(operator, ast.NotIn | ast.IsNot) else test

    def compare(self, operator: Operator, left: Typed, right: Typed) -> Expression:
        if isinstance(left.node, Text | Number) and isinstance(right.node, Text | Number):
            self._refuse_constants(left.node, right.node)
        if right.kind in ("category", "date") and left.kind not in ("category", "date"):
            operator, left, right = MIRRORED[operator], right, left
        if (
            left.kind == "category"
            and operator in ("==", "!=")
            and isinstance(left.node, Channel)
            and right.kind != "date"
        ):
            channel = self._channels[left.node.name]
            if isinstance(right.node, Text | Number):
                value = right.node.value
                if levels_of(channel, [value])[0] < 0:
                    shown = repr(value) if isinstance(value, str) else value
                    raise Refused(f"{shown} is no level of {channel.name!r}; its levels are {domain_text(channel)}")
            if right.kind == "category" and isinstance(right.node, Channel):
                if max(levels_of(channel, self._channels[right.node.name].levels)) < 0 or (
                    max(levels_of(self._channels[right.node.name], channel.levels)) < 0
                ):
                    raise Refused(
                        f"channels {channel.name!r} and {right.node.name!r} share no level; test each on its own"
                    )
                return Compare(operator, left.node, right.node)
            if isinstance(right.node, Text | Number | Attribute):
                return Compare(operator, left.node, right.node)
        if left.kind == "date" and (right.kind == "date" or isinstance(right.node, Text)):
            return _dated(operator, left.node, right.node)
        plain = [
            side.kind == "text" or (isinstance(side.node, Number) and side.kind == "number") for side in (left, right)
        ]
        if all(plain) and (left.kind == right.kind or operator in ("==", "!=")):
            return Compare(operator, left.node, right.node)
        return Compare(operator, self._as_number(left), self._as_number(right))

    def _refuse_constants(self, left: Text | Number, right: Text | Number) -> NoReturn:
        """A column's name in quotes would otherwise be a text, and its test the same for every subject."""
        quoted = next((str(each.value) for each in (left, right) if str(each.value) in self._names), None)
        fix = f"write {written(quoted)} without quotes" if quoted else "an attribute or a channel takes no quotes"
        raise Refused(f"it compares two constants, {str(left.value)!r:.60} and {str(right.value)!r:.60}; {fix}")


def _product(left: Expression, right: Expression, dividing: bool) -> Expression:
    if dividing and (not isinstance(right, Number) or not right.value):
        raise Refused("within one subject, divide by a constant other than zero only; a ratio is sum(...) / sum(...)")
    if isinstance(right, Number):
        return scaled(1 / right.value if dividing else right.value, left)
    return scaled(left.value, right) if isinstance(left, Number) else multiply(left, right)


def microseconds(time: datetime) -> int:
    """Since 1970. A time without a zone is UTC."""
    return (time.replace(tzinfo=time.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def time_span(text: str) -> tuple[int, int]:
    """The first and last microsecond of an ISO week, date or time."""
    try:
        # Python takes any character before the time, so it would read the zone of 2027-01-15-05:00 as five o'clock.
        first = microseconds(datetime.fromisoformat("" if re.fullmatch(r"[\d-]+[+-]\d\d:\d\d", text) else text))
    except (ValueError, OverflowError):
        raise Refused(f"{text!r} is no date; write it as 2027-01-15 or 2027-01-15T12:00:00Z") from None
    days = 7 if re.fullmatch(r"\d{4}-?W\d\d", text) else 1
    return first, (first + days * _DAY_US - 1 if len(text) <= 10 else first)


def _dated(operator: Operator, date: Expression, other: Expression) -> Expression:
    """A date with no time stands for its whole day."""
    if not isinstance(other, Text):
        return Compare(operator, date, other)
    first, last = (Number(Fraction(end)) for end in time_span(other.value))
    if operator in ("==", "!="):
        within = Call("and", (Compare(">=", date, first), Compare("<=", date, last)))
        return within if operator == "==" else negated(within)
    return Compare(operator, date, first if operator in ("<", ">=") else last)
