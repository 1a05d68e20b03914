"""A condition on columns, such as `duration < 6 and score > 0.8`.

Python's parser reads it and Arrow evaluates it. Only the forms below are translated, so it can run no code.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import pyarrow
from pyarrow import compute

from how2.common.errors import How2Error
from how2.workdir.columns import Column, UnknownColumn

_MOST_CHARACTERS = 10_000
_WORDS = {"true": True, "false": False, "null": None}
_FORMS = "columns, numbers, 'text', + - * /, < <= > >= == !=, in, is None, and, or, not and abs()"
# Python's parser raises MemoryError or RecursionError for an expression that is nested too deeply.
_BAD_FORM = (SyntaxError, ValueError, TypeError, OverflowError, MemoryError, RecursionError)
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.And: compute.and_kleene,
    ast.Or: compute.or_kleene,
    ast.Not: compute.invert,
    ast.USub: compute.negate,
    ast.Add: compute.add,
    ast.Sub: compute.subtract,
    ast.Mult: compute.multiply,
    ast.Div: lambda left, right: compute.divide(compute.multiply(left, 1.0), right),
    ast.Lt: compute.less,
    ast.LtE: compute.less_equal,
    ast.Gt: compute.greater,
    ast.GtE: compute.greater_equal,
}


class Condition:
    """A condition that has been checked against the columns. A missing value is neither less nor greater."""

    def __init__(self, text: str, columns: Mapping[str, Column]) -> None:
        if len(text) > _MOST_CHARACTERS:
            raise How2Error(f"The condition is over the limit of {_MOST_CHARACTERS:,} characters.")
        listed = f"The columns are: {', '.join(columns)}."
        try:
            self._tree = ast.parse(" ".join(text.splitlines()).strip(), mode="eval").body
            names = [node.id for node in ast.walk(self._tree) if isinstance(node, ast.Name)]
            # The columns that it uses.
            self.columns = [columns[name] for name in dict.fromkeys(names) if name in columns]
            unknown = [name for name in names if name not in (*columns, *_WORDS, "abs")]
            # Calls and attributes are refused now, even if a column is not known yet.
            for node in ast.walk(self._tree):
                if isinstance(node, ast.expr) and not _is_allowed(node):
                    raise ValueError(f"`{ast.unparse(node)}` is not allowed")
            if not unknown:
                self.passes([])
        except (pyarrow.ArrowException, *_BAD_FORM) as error:
            problem = getattr(error, "msg", str(error) or "it is nested too deeply")
            if isinstance(error, pyarrow.ArrowException):
                problem = "it mixes numbers, text and truth values"
            raise How2Error(
                f"Cannot use the condition {text!r}: {problem}. It may hold {_FORMS}.\n{listed}"
            ) from error
        if unknown:
            raise UnknownColumn(f"There is no column `{unknown[0]}`; text goes in quotes. {listed}")

    def passes(self, rows: Sequence[Mapping[str, Any]]) -> list[bool]:
        """Return whether each sentence passes, given its values by column."""
        arrays = {
            each.name: pyarrow.array([row[each.name] for row in rows], each.arrow_type)
            for each in self.columns
        }
        return self._mask(arrays, len(rows)).to_pylist()

    def mask(self, table: pyarrow.Table) -> pyarrow.Array:
        """Return whether each row of a table of sentences passes."""
        return self._mask({each.name: table[each.name] for each in self.columns}, len(table))

    def _mask(self, arrays: dict[str, Any], rows: int) -> pyarrow.Array:
        result = compute.and_kleene(pyarrow.repeat(True, rows), _evaluate(self._tree, _WORDS | arrays))
        return result.fill_null(False)


def _is_allowed(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return ast.unparse(node.func) == "abs"
    operations = ast.BoolOp | ast.UnaryOp | ast.BinOp | ast.Compare
    return isinstance(node, operations | ast.Constant | ast.Name | ast.List | ast.Tuple | ast.Set)


def _evaluate(node: ast.expr, values: Mapping[str, Any]) -> Any:
    """Return a node's value: an Arrow array with one item per sentence, or a constant."""
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.Name(id=name) if name in values:
            return values[name]
        case ast.BoolOp(op=op, values=parts):
            return reduce(_OPERATORS[type(op)], (_evaluate(part, values) for part in parts))
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(operand, values))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(left, values), _evaluate(right, values))
        case ast.Call(func=ast.Name(id="abs"), args=[argument], keywords=[]):
            return compute.abs(_evaluate(argument, values))
        case ast.Compare(left=first, ops=ops, comparators=others):
            pairs = zip(pairwise([first, *others]), ops, strict=True)
            return reduce(compute.and_kleene, (_compare(a, op, b, values) for (a, b), op in pairs))
    raise ValueError(f"`{ast.unparse(node)}` is not allowed")


def _compare(left: ast.expr, op: ast.cmpop, right: ast.expr, values: Mapping[str, Any]) -> Any:
    match op, left, right:
        case ast.NotEq() | ast.IsNot(), _, _:
            return compute.invert(_compare(left, ast.Eq(), right, values))
        case ast.NotIn(), _, _:
            return compute.invert(_compare(left, ast.In(), right, values))
        case ast.In(), _, ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            matches = (_compare(left, ast.Eq(), item, values) for item in items)
            return reduce(compute.or_kleene, matches, False)
        case ast.In(), ast.Constant(value=str() as part), ast.Name():
            return compute.coalesce(compute.match_substring(_evaluate(right, values), part), False)
        case ast.In(), _, _:
            raise ValueError("`in` takes a list after it, or text before it")
    a, b = _evaluate(left, values), _evaluate(right, values)
    if type(op) in _OPERATORS:
        return compute.coalesce(_OPERATORS[type(op)](a, b), False)
    if a is None or b is None:
        return compute.is_null(b if a is None else a)
    # A missing value equals nothing, so `speaker != "Sam"` keeps the sentences that have no speaker.
    return compute.coalesce(compute.equal(a, b), False)
