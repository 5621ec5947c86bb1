"""The exact checks that self-ask and deep research share: figures, formulas and quotes."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.tools import ToolException

from archetypes.parts.evidence.figures import Figures, stated_in
from archetypes.parts.evidence.formulas import evaluate
from archetypes.parts.evidence.quotes import Quotable, readable
from archetypes.parts.evidence.sources import is_empty, sources_in


def backs(source, claim):
    return not Figures(source).lacking(stated_in(claim))


@pytest.mark.parametrize(
    ("source", "backed", "not_backed"),
    [
        ("Ставка равна 1,5 процента.", ["1.5%", "1,50 percent"], ["15%", "5", "1.5", "1.5 pp"]),
        ("Население 1 500 000", ["1,500,000", "1.500.000", "1,5 млн"], ["500", "1.5", "1.5bn"]),
        ("It cost 12 million.", ["$12m", "12M", "USD12m", "12 млн ₽", "a 12-million bridge"], []),
        ("It cost 12 million.", ["twelve million", "1200万"], ["12", "12%", "12B", "12k", "12bn"]),
        ("It cost 12 million.", [], ["12 billion", "twelve billion", "a billion", "12 млрд"]),
        ("12 piers, 410 m", ["410m", "twelve"], ["$12m", "12 M€ or 12M", "USD555", "Rs5", "-12"]),
        ("From 12 to 15 million, 10–20%", ["12 million", "10%"], ["15", "12-15 billion"]),
        ("1\u202f234,5 €", ["1,234.50", "1'234.5", "1.234,5"], ["12345", "1234"]),
        ("It costs $5,000.", ["5000", "5 000", "5000.00", "$5k"], ["5", "500"]),
        ("12,34,567 rupees", ["1234567"], ["34"]),
        ('{"price": 12.50}', ["12.5", "12,5"], ["1250", "12", "125"]),
        ('id,total\nINV-101,1200,open\nAda,"1,250.00"', ["101", "1200", "1250"], ["250"]),
        ("Made 2024-03-05T09:30", ["5 March 2024", "05.03.2024", "9:30"], ["5 April 2024", "-3"]),
        ("Создан 5 марта 2024 года", ["2024-03-05", "in 2024"], ["2024-04-05", "3 times"]),
        ("El 5 de marzo de 2024", ["5 March 2024"], ["6 March 2024", "2024-04-05"]),
        ("Balance is -40 USD.", ["−40", "-$40", "минус 40"], ["40 USD", "+40"]),
        ("10-20 cases of COVID-19, 5%-7%", ["from 10 to 20", "19", "7%"], ["-20", "7"]),
        ("Three ships, около двух тысяч тонн", ["3 ships", "2,000 tons"], ["4 ships"]),
        ("10⁶ cells in 2½ hours", ["10^6"], ["106", "21"]),
        ("| Cars (thousands) |\n| 9.2 |", ["9,200", "9.2"], ["9.2 million", "9.2%"]),
        ("4 lanes and 1,200 piers", ["12 hundred"], ["4 hundred"]),
        ('{"growth_pct": 12.5}', ["12.5%"], ["12.5 million"]),
        ("(It cost 5 million) in millions of homes, on 12 piers", ["12"], ["12 million"]),
        ("12 piers", [], ["12m euros", "12 Mio. Euro", "12 мільярдів", "12T", "negative 12"]),
        ("7,42,9.5", ["42", "9.5"], ["5"]),
        ("version 1.2.3 at 10.0.0.1", ["1.2.3", "10.0.0.1", "no figure"], ["1.3.2", "10.0.1.0"]),
        ("１２ or ٣٤", ["12", "34"], ["1"]),
    ],
)
def test_a_figure_is_its_value_with_its_sign_scale_and_percent(source, backed, not_backed):
    assert [claim for claim in backed + not_backed if backs(source, claim)] == backed


@given(st.text("012 ,.-/%Mk$", max_size=16))
def test_a_text_backs_its_own_figures_and_breaks_no_formula(text):
    assert backs(text, text)
    with suppress(ToolException):
        evaluate(text, Figures(text))


@pytest.mark.parametrize(
    ("formula", "right", "wrong"),
    [
        ("12 million + 3 billion", ["3.012 billion", "3bn"], ["15 million", "15", "3.1 billion"]),
        ("12 + 3", ["3,012 million"], ["15 million", "15"]),
        ("(450 - 400) / 400", ["12.5%", "13%", "0.125"], ["0.125%", "12.5", "12.0%"]),
        ("100 * (450 -400) / 400", ["12,5 %", "12.5"], ["1250%"]),
        ("abs(-3.5%)", ["3,5%"], ["-3.5%", "3.5"]),
        ("400 - 450", ["-50"], ["50"]),
        ("400 * 15%", ["60"], ["6000", "60%"]),
        ("400 * 0.15", ["60"], ["60.5"]),
        ("15 - 9", ["6 percentage points", "6 п.п."], ["600%"]),
        ("15% - 9%", ["6 percentage points"], ["0.06%"]),
        ("($400 + $450) / 2", ["425"], ["430"]),
    ],
)
def test_a_formula_gives_one_value(formula, right, wrong):
    worked = evaluate(formula, Figures("12 million, 3 billion, 400, 450, 15% against 9%, -3.5%"))
    assert worked.unknown == []
    assert [each for each in right + wrong if worked.gives(*stated_in(each))] == right


@pytest.mark.parametrize(
    ("formula", "unknown"), [("400 + 100", "100"), ("400 / 12", "12"), ("400 + 40", "40")]
)
def test_a_formula_may_not_bring_its_own_figures(formula, unknown):
    assert evaluate(formula, Figures("400, then -40")).unknown == [unknown]


@pytest.mark.parametrize("result", ["", " []", "null", "No results.", "No matches found for 'x'"])
def test_what_counts_as_an_empty_result(result):
    assert is_empty(result)
    assert not is_empty(f"0 {result}")


@pytest.mark.parametrize("result", ["None", "unknown", "✅", "No matches for Leeds were lost."])
def test_a_short_answer_is_not_an_empty_result(result):
    assert not is_empty(result)


def test_a_record_may_be_quoted_as_prose_or_with_its_keys():
    [source] = sources_in("[{'id': 0, 'note': 'It is not late. Call.', 'sum': '12 million'}]", "")
    assert (source.id, source.passage("late")) == ("0", "It is not late.")
    assert source.passage('"sum": "12') == '"sum": "12 million"'


letters = st.text('ab жЖ1-.,\n"\\…[]{', max_size=40)


@given(letters, letters, st.booleans())
def test_a_passage_is_always_a_piece_of_the_result(quote, text, as_json):
    result = Quotable(json.dumps({"text": text}) if as_json else text)
    assert all(0 <= start < end <= len(result.text) for start, end in result.find(quote))


@given(
    st.lists(st.sampled_from(["Анна", "ab", "1.5", "-7", "東京", "😀x", "a.", "\n"]), min_size=1)
)
def test_whatever_a_record_holds_can_be_quoted(pieces):
    text = " ".join([*pieces, "end"])
    record = json.dumps({"text": text})
    assert json.loads(readable(record)) == {"text": text}
    assert Quotable(record).find(text) == Quotable(record).find(json.dumps(text)) != []
