from contextlib import suppress
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.tools import ToolException

from shared_tools.calculator import calculator

quick = settings(max_examples=150, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("0.1 + 0.2", "0.3"),
        ("1 / 3 * 3", "1"),
        ("2 / 3", "0.666666666666667"),
        ("2^100", "1267650600228229401496703205376"),
        ("10 × 100 − 6 ÷ 2 =", "997"),
        ("round(2.675, 2)", "2.68"),
        ("sum([1, 2]) + max(3, 4) + sqrt(16)", "11"),
        ("12345678901234567890.12 + 0.01", "12345678901234567890.13"),
        ("2024-10-15 - 2023-11-20", "330"),
        ("2024-10-15-2024-10-11", "4"),
        ("(2024-03-01 − 2024-02-01 - 4) * 12.5", "312.5"),
        ("2024-02-01 + 45 days", "2024-03-17"),
        ("2 * 7 + 2023-12-31 - 1 day", "2024-01-13"),
        ("max(2024-02-01, 2023-12-31) + 1", "2024-02-02"),
        ("2024 - 10 - 15 + 12 / 6 / 2000", "1999.001"),
        ("5000-50-20 + 1200/12/25", "4934"),
    ],
)
def test_results_are_what_a_person_would_write(expression, result):
    assert calculator.invoke({"expression": expression}) == result


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("9**9**9", "too large"),
        ("exp(10**9)", "too large"),
        ("round(1, 10**9)", "undefined"),
        ("1/0", "zero"),
        ("sqrt(-1)", "undefined"),
        ("1,200 + 3", "thousands commas"),
        ("print(1)", "only numbers"),
        ("(1).real", "only numbers"),
        ("'a' * 10**9", "only numbers"),
        ("12/11/2024 - 10/11/2024", "12/11/2024 can be read in more than one way"),
        ("12/11/24 - 10/11/24", "YYYY-MM-DD"),
        ("03.04.2024 + 5", "YYYY-MM-DD"),
        ("2024/12/11 - 2024-1-5", "YYYY-MM-DD"),
        ("2000-10-20", "put spaces"),
        ("2023-02-29 + 1", "no day 2023-02-29"),
        ("2024-01-31 + 1 month", "only numbers"),
        ("2024-01-31 + 1.5", "whole days"),
        ("2024-01-31 + 2024-01-01", "whole days"),
        ("2024-01-31 * 2", "whole days"),
        ("5 - 2024-01-31", "whole days"),
        ("2024-01-31 + 10**20", "outside the years"),
        ("два плюс два", "only numbers"),
    ],
)
def test_what_cannot_be_worked_out_says_why(expression, message):
    with pytest.raises(ToolException, match=message):
        calculator.invoke({"expression": expression})


@quick
@given(
    st.integers(-(10**20), 10**20),
    st.sampled_from(["+", "-", "*", "//", "%"]),
    st.integers(-(10**20), 10**20).filter(bool),
)
def test_integer_arithmetic_agrees_with_python(a, sign, b):
    right = {"+": a + b, "-": a - b, "*": a * b, "//": a // b, "%": a % b}[sign]
    assert calculator.invoke({"expression": f"{a} {sign} {b}"}) == str(right)


@quick
@given(*[st.dates(date(1000, 1, 1), date(2999, 12, 31))] * 2)
def test_a_span_of_days_leads_from_one_date_to_the_other(start, end):
    days = calculator.invoke({"expression": f"{end} - {start}"})
    assert int(days) == (end - start).days
    assert calculator.invoke({"expression": f"{start} + {days}"}) == str(end)


@quick
@given(st.text(max_size=30) | st.text("0123456789+-*/%^(). e", max_size=30))
def test_any_text_gives_a_finite_number_or_a_tool_error(expression):
    with suppress(ToolException):
        assert Decimal(calculator.invoke({"expression": expression})).is_finite()
