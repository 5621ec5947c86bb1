"""Arithmetic in decimal, and on dates. The expression is parsed and walked, never run."""

import ast
import decimal
import operator
import re
from collections.abc import Callable
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Any

from langchain_core.tools import ToolException, tool
from pydantic import Field

__all__ = ["calculator"]

# Fixed precision and range make every operation take bounded time and memory.
_CONTEXT = decimal.Context(prec=60, Emax=999, Emin=-999)
_INEXACT_DIGITS = 15
_TYPED_SIGNS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-"})
_ALONE = r"(?<![\w.])(?:{})(?![\w.])"
_DATE = re.compile(_ALONE.format(r"[12]\d{3}-\d\d-\d\d"))
# 12/11/2024 is either of two days, or a division.
_UNCLEAR_DATE = re.compile(
    _ALONE.format(
        r"[0-3]?\d([-/.])[0-3]?\d\1(?:19|20)\d\d|[0-3]?\d/[0-3]?\d/\d\d"
        r"|(?:19|20)\d\d([-/.])[01]?\d\2[0-3]?\d"
    )
)
_CONSTANTS = {
    "pi": Decimal("3.14159265358979323846264338327950288"),
    "e": _CONTEXT.copy().exp(1),
}


def _floor_divmod(dividend: Decimal, divisor: Decimal) -> tuple[Decimal, Decimal]:
    """As Python divides integers; Decimal's own divmod rounds toward zero."""
    quotient, remainder = divmod(dividend, divisor)
    if remainder and (remainder < 0) != (divisor < 0):
        return quotient - 1, remainder + divisor
    return quotient, remainder


def _round(number: Decimal, places: Decimal = Decimal(0)) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-places), decimal.ROUND_HALF_UP)


_OPERATORS: dict[type[ast.AST], Callable[..., Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda a, b: _floor_divmod(a, b)[0],
    ast.Mod: lambda a, b: _floor_divmod(a, b)[1],
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "abs": abs,
    "round": _round,
    "floor": lambda number: number.to_integral_value(decimal.ROUND_FLOOR),
    "ceil": lambda number: number.to_integral_value(decimal.ROUND_CEILING),
    "sqrt": lambda number: number.sqrt(),
    "exp": lambda number: number.exp(),
    "ln": lambda number: number.ln(),
    "log10": lambda number: number.log10(),
    "min": lambda *numbers: min(numbers),
    "max": lambda *numbers: max(numbers),
    "sum": lambda *numbers: sum(numbers, Decimal(0)),
}
_HOW_TO_WRITE = (
    "Use only numbers (no names, units or thousands commas), + - * / // % ** ( ) and "
    f"{', '.join(_FUNCTIONS)}. Example: (1200 + 3.5) * 2. Write a date as 2024-03-31"
)
_HOW_DATES_WORK = "A date can only be moved by whole days, or taken from another date."
_IF_NO_DATE = "Write a date as YYYY-MM-DD, or put spaces around the signs if this is arithmetic."


@tool
def calculator(expression: Annotated[str, Field(max_length=1000)]) -> str:
    """Work out arithmetic or dates: (12 + 3.5) * 2, 2024-03-31 - 2024-02-01, 2024-02-01 + 45."""
    value = work_out(expression)
    if isinstance(value, date):
        return value.isoformat()
    return format(value, "f" if -20 < value.adjusted() < _CONTEXT.prec else "e")


calculator.metadata = {"effect": "read"}


def work_out(expression: str) -> Decimal | date:
    """Raises `ToolException`, in words for a model, if the expression has no value."""
    source = _with_dates_quoted(" ".join(expression.translate(_TYPED_SIGNS).split()).strip("= "))
    try:
        with decimal.localcontext(_CONTEXT) as context:
            value = _evaluate(ast.parse(source, mode="eval").body, source)
            if isinstance(value, date):
                return value
            if not value.is_finite():
                raise decimal.InvalidOperation
            if context.flags[decimal.Inexact]:
                context.prec = _INEXACT_DIGITS
            return (+value).normalize()
    except ZeroDivisionError:
        raise ToolException("Division by zero.") from None
    except decimal.Overflow:
        raise ToolException("The result is too large: the limit is 1e999.") from None
    except decimal.DecimalException:
        raise ToolException("The result is undefined or needs over 60 digits.") from None
    except OverflowError:
        raise ToolException("The date is outside the years 1 to 9999.") from None
    except (RecursionError, MemoryError):
        raise ToolException("The expression is too long. Work it out in parts.") from None
    except (SyntaxError, TypeError, ValueError):
        raise ToolException(_HOW_TO_WRITE) from None


def _with_dates_quoted(source: str) -> str:
    """So that the parser does not take 2024-10-15 for 1999. Nothing else may be in quotes."""
    if re.search("['\"]", source):
        raise ToolException(_HOW_TO_WRITE)
    if unclear := _DATE.fullmatch(source) or _UNCLEAR_DATE.search(_DATE.sub(" ", source)):
        raise ToolException(f"{unclear[0]} can be read in more than one way. {_IF_NO_DATE}")
    return _DATE.sub(r"'\g<0>'", re.sub(r"(?<=[\d)]) ?days?\b", "", source))


def _evaluate(node: ast.expr, source: str) -> Decimal | date:
    match node:
        case ast.Constant(value=str() as written):
            try:
                return date.fromisoformat(written)
            except ValueError:
                raise ToolException(f"There is no day {written}. {_IF_NO_DATE}") from None
        case ast.Constant(value=int() as number) if not isinstance(number, bool):
            return Decimal(number)
        case ast.Constant(value=float()):
            # The digits as typed: the parser's float has already lost some.
            return Decimal(str(ast.get_source_segment(source, node)))
        case ast.Name(id=name) if name in _CONSTANTS:
            decimal.getcontext().flags[decimal.Inexact] = True
            return _CONSTANTS[name]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _apply(_OPERATORS[type(op)], _evaluate(operand, source))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _apply(_OPERATORS[type(op)], _evaluate(left, source), _evaluate(right, source))
        case (
            ast.Call(func=ast.Name(id=name), args=[ast.List(elts=args)], keywords=[])
            | ast.Call(func=ast.Name(id=name), args=args, keywords=[])
        ) if name in _FUNCTIONS:
            return _apply(_FUNCTIONS[name], *(_evaluate(arg, source) for arg in args))
    raise ToolException(_HOW_TO_WRITE)


def _apply(operation: Callable[..., Any], *operands: Decimal | date) -> Decimal | date:
    if not any(isinstance(operand, date) for operand in operands):
        return operation(*operands)
    match operands:
        case (date() as end, date() as start) if operation is operator.sub:
            return Decimal((end - start).days)
        case (date() as day, Decimal() as days) if operation in (operator.add, operator.sub):
            if days == int(days):
                return operation(day, timedelta(int(days)))
        case (Decimal() as days, date() as day) if operation is operator.add:
            return _apply(operation, day, days)
        case _ if operation in (_FUNCTIONS["min"], _FUNCTIONS["max"]):
            return operation(*operands)
    raise ToolException(_HOW_DATES_WORK)
