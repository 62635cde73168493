"""Queries that select rows by their metadata, in the language of `pandas.DataFrame.query`.

pandas would run any Python that a query holds, and sweep files are passed between people. So a
query is parsed here, and only the operations in the tables below are ever applied.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from dasksub.arrays import Array, BoolArray
from dasksub.errors import suggest

MAX_LENGTH = 100_000
_MAX_DEPTH = 100
_TOKENS = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|`([^`]+)`|([&|])""")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.USub: lambda values: np.subtract(0, values),
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_TEXT_METHODS: dict[str, Callable[[str, str], bool]] = {
    "startswith": str.startswith,
    "endswith": str.endswith,
    "contains": lambda text, pattern: bool(re.search(pattern, text)),
}
_GRAMMAR = (
    "A query may hold columns, numbers, quoted text, arithmetic, comparisons, and, or, not, "
    "in [...], abs(), and a column's .isin(), .between(), .isna(), .notna(), .str.startswith(), "
    ".str.endswith() and .str.contains()."
)

Columns = Mapping[str, Array]
Term = Callable[[Columns], Any]


class QueryError(ValueError):
    """The query is malformed, or does not suit the columns."""


class RowQuery:
    """A checked query. ``columns`` are those that it names; ``canonical`` ignores its spacing."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise QueryError(f"it is over {MAX_LENGTH:,} characters. Use a metadata column.")
        self.columns: set[str] = set()
        self._quoted: dict[str, str] = {}  # the columns in backticks, by their stand-ins
        try:
            tree = ast.parse(f"({_TOKENS.sub(self._as_python, text)}\n)", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise QueryError(
                "it is not a query, such as \"angle <= 25 and subject != 'b'\". Compare with ==, "
                "and put a column's name in `backticks` unless it is one word."
            ) from None
        self._term = self._compile(tree, 0)
        self.canonical = ast.unparse(tree)
        if not self.columns:
            raise QueryError("it names no column. Only text values go in quotes.")

    def select(self, columns: Columns) -> BoolArray:
        """Whether each row meets the query. A missing value meets only != and not in."""
        with np.errstate(all="ignore"):
            return _condition(self._term(columns))

    def _as_python(self, token: re.Match[str]) -> str:
        text, name, sign = token.groups()
        if name:
            self._quoted[stand_in := f"_{name.encode().hex()}"] = name
            return f" {stand_in} "
        return text or (" and " if sign == "&" else " or ")  # they bind as loosely, in pandas

    def _compile(self, node: ast.expr, depth: int) -> Term:
        if depth > _MAX_DEPTH:
            raise QueryError("it is nested too deeply. Simplify it.")

        def applying(function: Callable[..., Any], *operands: ast.expr) -> Term:
            terms = [self._compile(operand, depth + 1) for operand in operands]
            return lambda columns: function(*(term(columns) for term in terms))

        match node:
            case ast.Name(name):
                self.columns.add(name := self._quoted.get(name, name))
                return lambda columns: columns[name]
            case ast.Constant(str() | int() | float() as value):
                return lambda _: value
            case ast.List(items) | ast.Tuple(items):
                return applying(_list, *items)
            case ast.BoolOp(sign, operands):
                join = operator.and_ if isinstance(sign, ast.And) else operator.or_
                return applying(lambda *each: reduce(join, map(_condition, each)), *operands)
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return applying(lambda values: ~_condition(values), operand)
            case ast.UnaryOp(ast.USub(), operand):
                return applying(_arithmetic(_OPERATORS[ast.USub]), operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return applying(_arithmetic(_OPERATORS[type(sign)]), left, right)
            case ast.Compare(left, signs, rights) if not {ast.Is, ast.IsNot} & {*map(type, signs)}:
                return applying(_chain(*map(type, signs)), left, *rights)
            case ast.Call(ast.Name("abs"), [operand], []) | ast.Call(
                ast.Attribute(operand, "abs"), [], []
            ):
                return applying(_arithmetic(np.abs), operand)
            case ast.Call(ast.Attribute(operand, "isna" | "isnull"), [], []):
                return applying(is_missing, operand)
            case ast.Call(ast.Attribute(operand, "notna" | "notnull"), [], []):
                return applying(lambda values: ~is_missing(values), operand)
            case ast.Call(ast.Attribute(operand, "isin"), [items], []):
                return applying(_chain(ast.In), operand, items)
            case ast.Call(ast.Attribute(operand, "between"), [low, high], []):
                return applying(_chain(ast.LtE, ast.LtE), low, operand, high)
            case ast.Call(
                ast.Attribute(ast.Attribute(operand, "str"), name), [ast.Constant(str(text))], []
            ) if name in _TEXT_METHODS:
                return applying(lambda values: _test_text(name, values, text), operand)
        raise QueryError(f"it cannot use {ast.unparse(node):.80}. {_GRAMMAR}")


def is_missing(values: Array) -> BoolArray:
    """Whether each value of a metadata column is missing."""
    return np.equal(values, np.array(None)) if _is_text(values) else np.isnan(values)


def _is_text(values: Any) -> bool:
    return np.asarray(values).dtype.kind in "OU"


def _list(*items: Any) -> list[Any]:
    if any(np.ndim(item) for item in items):
        raise QueryError("a list may hold only numbers and text. Put text in quotes.")
    return list(items)


def _condition(values: Any) -> BoolArray:
    if not isinstance(values, np.ndarray) or values.dtype != bool:
        raise QueryError("some part of it is not true or false for each row. Compare it.")
    return values


def _arithmetic(function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*operands: Any) -> Any:
        if any(isinstance(one, list) or _is_text(one) for one in operands):
            raise QueryError("arithmetic takes numbers, and not text or lists.")
        return function(*operands)

    return checked


def _chain(*signs: type) -> Callable[..., Any]:
    """Comparisons in a row, as in ``25 < angle <= 52``."""
    return lambda *terms: reduce(operator.and_, map(_compare, signs, terms, terms[1:]))


def _compare(sign: type, left: Any, right: Any) -> BoolArray:
    if sign in (ast.Eq, ast.NotEq, ast.In, ast.NotIn):
        column, values = (left, right) if isinstance(left, np.ndarray) else (right, left)
        if isinstance(column, np.ndarray) and not isinstance(values, np.ndarray):
            found = _is_among(column, values if isinstance(values, list) else [values])
            return found if sign in (ast.Eq, ast.In) else ~found
    if sign not in _OPERATORS or isinstance(left, list) or isinstance(right, list):
        raise QueryError("a list goes after a column and in, as in subject in [1, 2].")
    _check_alike(left, right)
    if not _is_text(left):
        return _OPERATORS[sign](left, right)
    left, right = np.broadcast_arrays(np.asarray(left, object), np.asarray(right, object))
    known, met = ~(is_missing(left) | is_missing(right)), np.full(left.shape, sign is ast.NotEq)
    met[known] = _OPERATORS[sign](left[known], right[known])
    return met


def _is_among(column: Array, values: list[Any]) -> BoolArray:
    for value in values:
        _check_alike(column, value)
    if not _is_text(column):
        return np.isin(column, values)
    wanted, held = set(values), set(column.tolist()) - {None}
    for typo in sorted(wanted - held):
        near = suggest(typo, held)
        raise QueryError(f'no row has the value "{typo}". {near:.300}')
    return np.fromiter(map(wanted.__contains__, column.tolist()), bool)


def _check_alike(left: Any, right: Any) -> None:
    if _is_text(left) != _is_text(right):
        raise QueryError(
            "it compares text with a number. Values go in quotes if the column holds text, "
            "and only then; `dasksub data info` shows which it holds."
        )


def _test_text(name: str, values: Any, text: str) -> BoolArray:
    if not isinstance(values, np.ndarray) or not _is_text(values):
        raise QueryError(f".str.{name}() needs a column of text.")
    try:
        met = {one: _TEXT_METHODS[name](one, text) for one in set(values.tolist()) - {None}}
    except re.error as error:
        raise QueryError(f'"{text}" is not a regular expression: {error}.') from None
    return np.fromiter((met.get(one, False) for one in values.tolist()), bool)
