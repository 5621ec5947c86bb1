import pytest
from langchain_core.tools import ToolException

from archetypes.parts.evidence.figures import Figures, stated_in
from archetypes.parts.evidence.formulas import evaluate

KNOWN = Figures("From 15 March 2024 to 2 апреля 2024, or 03/04/2024; 30 days, at $12.50")


@pytest.mark.parametrize(
    ("formula", "right", "wrong"),
    [
        ("2024-04-02 - 2024-03-15", ["18 days"], ["17", "2024-01-18"]),
        ("02.04.2024 − March 15, 2024 + 1", ["19"], ["18"]),
        ("(2024-04-02-2024-03-15) * $12.50", ["225"], ["18"]),
        ("15 March 2024 + 30 days", ["14 апреля 2024", "2024-04-14"], ["2024-04-15", "738990"]),
        ("2024-04-02 - 30", ["3 March 2024"], ["03/03/2025"]),
    ],
)
def test_a_formula_gives_a_span_or_a_date(formula, right, wrong):
    worked = evaluate(formula, KNOWN)
    assert worked.unknown == []
    assert [each for each in right + wrong if worked.gives(*stated_in(each))] == right


@pytest.mark.parametrize("formula", ["03/04/2024 + 30", "2024-03-15 * 30", "31.02.2024 + 30"])
def test_a_date_that_is_not_certain_or_not_used_as_one_is_refused(formula):
    with pytest.raises(ToolException, match="date"):
        evaluate(formula, KNOWN)


@pytest.mark.parametrize(
    ("formula", "known", "unknown"),
    [
        ("2024-04-03 + 30", KNOWN, "2024-04-03"),
        ("2024-03-15 + 15", KNOWN, "15"),
        ("2024-03-15 + 3", Figures("In 2024, 3 of 15 failed"), "2024-03-15"),
    ],
)
def test_no_date_is_guessed_and_none_is_taken_apart_or_put_together(formula, known, unknown):
    assert evaluate(formula, known).unknown == [unknown]
