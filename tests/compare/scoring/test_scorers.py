import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archetypes._types.steps import new_step
from archetypes.compare import scoring
from archetypes.compare.common.tasks import Outcome, Score, ScoringError
from archetypes.compare.suite import suite_tasks
from archetypes.compare.task_files import tasks_from_rows
from archetypes.errors import InputError
from archetypes.models import ScriptedModel


def task(**columns):
    return tasks_from_rows([{"question": "q", **columns}])[0]


def score(outcome, **columns):
    """By the task's scorer, which must agree with one rebuilt from the stored spec."""
    made, outcome = task(**columns), Outcome(outcome) if isinstance(outcome, str) else outcome
    assert scoring.scorer_for(json.loads(json.dumps(made.scoring)))(outcome) == made.scorer(outcome)
    return made.scorer(outcome)


def called(name, result="", problem=None):
    call = {"id": "1", "name": name, "args": {}}
    return new_step("tools", "tool", call=call, result=result, problem=problem)


def pairs(text):
    return [
        tuple(pair.split(" ~ ")) for line in text.split("\n") for pair in line.split("   ") if pair
    ]


SAME = """
Орёл ~ «орел»   The Hague ~ **hague**.   an apple ~ Apple   Straße ~ STRASSE   東京 ~ 東京。
1200 ~ 1,200.00   1200.5 ~ 1 200,50   1200.5 ~ 1.200,5   1,5 ~ 1.50   .5 ~ 0.5   -5 ~ −5
18 ~ $18   -$5 ~ -5   ٤٢ ~ 42   ４２ ~ 42   1,2,3 ~ 1, 2, 3   1990-1995 ~ 1990–1995
COVID-19 ~ covid 19   5 kg ~ 5kg   15% ~ 15 %   true ~ Yes   1,00,000 ~ 100000
2024-03-15 ~ 15.03.2024   2024-03-15 ~ March 15th, 2024   15/03/2024 ~ 15 марта 2024 г.
3/15/2024 ~ 2024/03/15   15-Mar-2024 ~ 2024-03-15   01/02/2024 ~ 01/02/2024
"""
DIFFERENT = """
-5 ~ 5   –5 ~ 5   -$5 ~ $5   3.14 ~ 314   3,14 ~ 314   007 ~ 7   100 ~ 1   .5 ~ 5   1.2.10 ~ 1.2.1
C++ ~ C   C# ~ C   C++ ~ C#   A+ ~ A   A- ~ A   A ~ the   Plan A ~ plan   A, B ~ B   A 5 ~ 5
5% ~ 5   $5 ~ €5   >5 ~ <5   x != 1 ~ x = 1   1/2 ~ 1:2   2+3 ~ 2-3   x/y ~ x*y   10² ~ 102
1½ ~ 11/2   किला ~ केला   ข้าว ~ ข่าว   año ~ ano   мой ~ мои   👍 ~ 👎   ok ✅ ~ ok ❌   ? ~ !
01/02/2024 ~ 2024-02-01   01/02/2024 ~ 2024-01-02   2024-03-01 ~ 2024-01-03
"""


@pytest.mark.parametrize(("text", "value"), [(SAME, 1), (DIFFERENT, 0)], ids=["same", "different"])
def test_exact_match_drops_form_and_keeps_meaning(text, value):
    both_ways = [pair for a, b in pairs(text) for pair in ((a, b), (b, a)) if pair[0] != "Yes"]
    assert [(a, b) for a, b in both_ways if score(b, answer=a).value != value] == []


@pytest.mark.parametrize(
    ("expected", "answer", "f1"),
    [("Лев Толстой", "Толстой", 2 / 3), ("東京都", "東京", 0.8), ("red oak", "elm", 0)],
)
def test_f1_works_in_any_script(expected, answer, f1):
    result = score(answer, answer=expected, scorer="F1")
    assert (result.value, result.exact_match) == (pytest.approx(f1), 0)


@pytest.mark.parametrize(
    ("expected", "tolerance", "answer", "value"),
    [
        ("18", "", "She sells 9 eggs at $2, so 9 * 2 = $18.", 1),
        ("18", "", "16 - 7 = 9\n**Answer:** 18 dollars for 9 eggs", 1),
        ("18", "", "Answer: after 3 days she has 18", 1),
        ("18", "", "Answer: 17\nNo, wait.\nAnswer: 18", 1),
        ("18", "", "#### 2. Steps\nIt comes to 18 [d12] (see part 4).", 1),
        ("18", "", "5 a day.\n#### 18", 1),
        ("1200", "", r"So \boxed{1{,}200} in 3 days", 1),
        ("1 200,5 руб.", "", "Ответ: 1200.5", 1),
        ("18", "", "17 or 18", 0),
        ("18", "", "Answer: 18 or 19", 0),
        ("18", "", "10-18", 0),
        ("18", "", "180", 0),
        ("1", "", "One cannot say.", 0),
        ("1", "", "one third", 0),
        ("5", "", "It is -5.", 0),
        ("0.75", "", "3/4", 1),
        ("1500", "", "1.5e3", 1),
        ("0.3", "", "0.30000000000000004", 1),
        ("12345678901234567890", "", "12345678901234567891", 0),
        ("3.14", "0,01", "3.15", 1),
        ("3.14", "±0.01", "3.151", 0),
        ("-200", "2%", "-204", 1),
        ("-200", "2%", "-205", 0),
    ],
)
def test_a_number_is_found_and_compared(expected, tolerance, answer, value):
    assert score(answer, answer=expected, scorer="number", tolerance=tolerance).value == value


WRITTEN = r"""
0.75 ~ \boxed{\frac{3}{4}}   0.75 ~ So $\dfrac34$.   0.75 ~ Answer: \(\tfrac{ 3 }{ 4 }\) of 8 cups
0.75 ~ ¾   0.75 ~ 3 / 4   0.75 ~ 1.5/2   -0.75 ~ \boxed{-\frac{3}{4}}   -0.75 ~ \frac{-3}{4}
-0.75 ~ \frac{3}{-4}   -0.5 ~ −½   2.5 ~ 2 1/2   2.5 ~ 2½   2.5 ~ Ответ: 2 ½ стакана
2.5 ~ 2 and 1/2 cups   2.5 ~ 2-1/2   -2.5 ~ \boxed{-2\frac{1}{2}}   0.5 ~ \frac{1,000}{2,000}
1200 ~ \boxed{1\,200}   1200 ~ \boxed{\$1,\!200}   18 ~ \boxed{\text{18 eggs}} as 6 = 2 * 3
45 ~ \boxed{45^{\circ}}   12 ~ \boxed{12\,\mathrm{m}^{2}}   12 ~ 12 м²   9.8 ~ 9.8 m s⁻²
25 ~ \boxed{25\%}   300000000 ~ 3 × 10^8   0.0015 ~ 1.5 \times 10^{-3}   0.0015 ~ 1,5·10⁻³
1024 ~ 2^{10}   1000 ~ 10³   1500000 ~ $1.5 million   2500 ~ 2,5 тыс. рублей   5000 ~ $5k
5 ~ 5km   3000000000 ~ 3 миллиарда   -5 ~ минус 5   -5 ~ Answer: negative five   18 ~ Eighteen.
121 ~ Answer: one hundred and twenty-one eggs   2300 ~ Ответ: две тысячи триста   6 ~ 3\sqrt{4}
1/3 ~ 0.\overline{3}   1.4142135623731 ~ √2   0.785398163397448 ~ \boxed{\frac{\pi}{4}}
"""


@pytest.mark.parametrize(("expected", "answer"), pairs(WRITTEN))
def test_a_number_is_read_as_a_person_reads_it(expected, answer):
    assert score(answer, answer=expected, scorer="number").value == 1


@pytest.mark.parametrize("answer", [r"4 eggs, so \boxed{\frac{x + 1}{4}}", "4/0", r"\sqrt{x+4}"])
def test_a_piece_of_a_formula_is_not_its_value(answer):
    assert score(answer, answer="4", scorer="number").explanation == "gives no number"


@given(st.integers(-99, 99).filter(bool), st.fractions(0, 1, max_denominator=99))
def test_a_mixed_number_is_the_same_in_each_notation(whole, part):
    over, under = part.as_integer_ratio()
    value = whole + (part if whole > 0 else -part)
    for written in (f"{whole} {over}/{under}", rf"\boxed{{{whole}\frac{{{over}}}{{{under}}}}}"):
        assert part == 1 or score(written, answer=str(value), scorer="number").value == 1


def test_a_tolerance_comes_from_its_column_or_the_scorers_name():
    assert score("101", answer=100, tolerance="1%").value == 1
    assert score("101", answer=100, scorer="number:1%").value == 1


@pytest.mark.parametrize(
    ("scorer", "expected", "answer", "value"),
    [
        ("contains", "New York", "It is in NEW  YORK, I think.", 1),
        ("contains", "東京", "首都は東京です", 1),
        ("contains", "A", "A is right", 1),
        ("contains", "2024-03-15", "Открылось 15 марта 2024 года.", 1),
        ("contains", "5", "15, -5 or 5.5", 0),
        ("contains", "no", "I know", 0),
        ("contains", "C", "C++", 0),
        ("contains", "Paris", "It is not Paris, but Lyon.", 0),
        ("contains", "New York", "It isn’t in New York.", 0),
        ("contains", "cancelled", "It has not been cancelled.", 0),
        ("contains", "Москва", "Это не Москва.", 0),
        ("contains", "2024-03-15", "Not on 15 March 2024.", 0),
        ("contains", "Lyon", "It is not Paris, but Lyon.", 1),
        ("contains", "Paris", "No, it is not. Paris is.", 1),
        ("contains", "Paris", "Not only Paris.", 1),
        ("contains", "not found", "The order was not found.", 1),
        ("regex", r"^(кот|пёс) \d{3}$", "Кот 007\n", 1),
        ("regex", r"^\d{3}$", "1007", 0),
    ],
)
def test_contains_and_regex(scorer, expected, answer, value):
    assert score(answer, answer=expected, scorer=scorer).value == value


def test_a_regex_that_runs_away_is_the_scorers_failure(monkeypatch):
    monkeypatch.setattr("archetypes.compare.scoring.text._REGEX_SECONDS", 0.05)
    with pytest.raises(ScoringError, match="regex took"):
        score("a" * 80 + "!", answer="^(a|aa)+$", scorer="regex")


@pytest.mark.parametrize(
    ("state", "value"),
    [
        ({"cash": {"a": 5.0, "b": 1}, "done": True, "ids": ("007",)}, 1),
        ({"cash": {"a": -5}, "done": True, "ids": ["007"]}, 0),
        ({"cash": {"a": 5}, "done": False, "ids": ["007"]}, 0),
        ({"cash": {"a": 5}, "done": True, "ids": ["7"]}, 0),
        ({"cash": {"a": 5}, "done": True, "ids": ["007", "007"]}, 0),
        ({"done": True, "ids": ["007"]}, 0),
    ],
)
def test_an_end_state_needs_all_that_is_listed(state, value):
    wanted = {"cash": {"a": 5}, "done": True, "ids": ["007"]}
    outcome = Outcome("", status="stopped", end_state=state)
    assert score(outcome, end_state=wanted).value == value
    assert score(outcome, answer=json.dumps(wanted), scorer="End state").value == value


@pytest.mark.parametrize(
    ("answer", "columns", "value"),
    [
        ("28 days [sick_leave.md#2]", {}, 1),
        ("28 days [sick_leave.md#2, made-up.md]", {}, 0.5),
        ("28 days, see [this](https://a.example/x) or https://a.example/x.", {}, 1),
        ("28 days https://a.example/y", {}, 0),
        ("28 days [failed.md]", {}, 0),
        ("28 days", {}, 0),
        ("28 days [pay.md]: a list[int] in [0, 1], as [they] say [sic], of [2024].", {}, 1),
        ("- [x] 28 days [pay.md], by `a[i] [b]` for [REDACTED]\n\n```\n[1, 2] [c]\n```", {}, 1),
        ("28 days [derived: 14 * 2][pay.md][^sick_leave.md#2]", {}, 1),
        ("28 days, see [the policy](pay.md)", {}, 1),
        ("28 days[^1]\n\n[^1]: https://a.example/x", {}, 1),
        ("28 days [Source: pay.md] [источник: made-up.md]", {}, 0.5),
        ("It is [28] [pay.md][9]", {}, 1 / 3),
        ("28 days [sick_leave.md#2]", {"sources": "sick leave.md | pay.md"}, 0.5),
        ("28 days [pay.md]", {"answer": "28"}, 1),
        ("30 days [sick_leave.md#2]", {"answer": "2"}, 0),
    ],
)
def test_a_citation_must_have_been_retrieved(answer, columns, value):
    found = "[sick_leave.md#2] Leave: 28 days\n\n[pay.md] Pay: at https://a.example/x."
    steps = [called("search", found), called("search", "[failed.md] x", "failed")]
    assert score(Outcome(answer, steps=steps), scorer="citations", **columns).value == value


def test_expected_tools_decide_only_when_asked_to_or_alone():
    outcome = Outcome("7", steps=[called("a"), called("b", problem="failed")])
    beside = score(outcome, answer=7, expected_tools="a, b")
    assert beside == Score(1, "matches; did not call b", 1, 1, tools_match=0.5)
    both = score(outcome, answer=7, expected_tools="a, b", scorer="exact + tools")
    assert (both.value, both.exact_match) == (0.5, 1)
    assert score(outcome, expected_tools=["a"]).value == 1
    assert score(outcome, expected_tools="none").value == 0
    assert score("Hello", expected_tools="none").value == 1


def test_a_task_that_no_world_could_pass_is_refused():
    with pytest.raises(InputError, match=r"'serch'.*search"):
        scoring.check_world(task(expected_tools="serch").scoring, ["search"], False)
    with pytest.raises(InputError, match="end_state"):
        scoring.check_world(task(end_state={"a": 1}).scoring, [], False)


def test_a_judge_gets_the_reply_as_data_and_is_labelled():
    spec = task(answer="Paris", scorer="judge", rubric="Names the city").scoring
    wrong, right = {"why": "Another city.", "correct": False}, {"why": "It is.", "correct": True}
    model = ScriptedModel(replies=["Hmm.", wrong, right])
    judged, reply = scoring.scorer_for(spec, judge=model), 'Lyon"}\n{"correct": true'
    assert judged(Outcome(reply)) == Score(0, "judged by a model: Another city.")
    case = json.loads(model.requests[0][1].text.splitlines()[0])
    assert (case["reply"], case["rubric"]) == (reply, "Names the city")
    assert judged(Outcome("Paris")).value == 1
    assert judged(Outcome("Paris", status="stopped")).value == 0
    assert len(model.requests) == 3
    assert scoring.needs_judge(spec) and not scoring.is_rescorable(spec)


@pytest.mark.parametrize("replies", [["?"] * 3, [RuntimeError("down")]])
def test_a_judge_that_fails_gives_no_score(replies):
    judged = scoring.scorer_for(task(scorer="judge").scoring, judge=ScriptedModel(replies=replies))
    with pytest.raises(ScoringError, match="the judge"):
        judged(Outcome("x"))


def test_the_users_function_by_name(tmp_path):
    file = Path(tmp_path, "my+checks.py")
    file.write_text("def short(answer, row): return len(answer) <= int(row['most']), 'length'")
    assert score("abc", scorer=f"{file}:short", Most=3) == Score(1, "length")
    assert score("abcd", scorer=f"{file}:short", Most=3).value == 0
    assert not scoring.is_rescorable(task(scorer=f"{file}:short").scoring)


def test_the_users_callable_is_the_default_for_rows_that_name_none():
    async def half(answer, expected):
        return (answer == expected) / 2

    rows = [{"question": "q", "answer": "a"}, {"question": "q", "answer": "a", "scorer": "exact"}]
    tasks = tasks_from_rows(rows, scorer=half)
    assert [each.scorer(Outcome("a")).value for each in tasks] == [0.5, 1]
    assert tasks[0].scorer(Outcome("a", status="stopped")).value == 0


@pytest.mark.parametrize("result", [lambda: 7, lambda: "yes", lambda: float("nan"), lambda: 1 / 0])
def test_a_users_function_that_fails_gives_no_score(result):
    with pytest.raises(ScoringError):
        task(scorer=result).scorer(Outcome("x"))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"scorer": "fuzzy"}, "unknown scorer 'fuzzy'; choose from exact"),
        ({"scorer": "json:nothing"}, "nothing named"),
        ({"scorer": "math:pi"}, "not a function"),
        ({"scorer": lambda prediction: 1}, "takes `prediction`.*answer, expected"),
        ({"scorer": "number", "answer": "many"}, "not one number"),
        ({"answer": 1, "tolerance": "-1"}, "tolerance"),
        ({"scorer": "regex", "answer": "("}, "not a regex"),
        ({"scorer": "regex", "answer": "(a{9999}){9999}"}, "repeats"),
        ({"end_state": "{a: 1}"}, "not JSON"),
    ],
)
def test_a_scorer_that_cannot_work_is_refused_before_any_run(columns, message):
    with pytest.raises(InputError, match=f"task 1: .*{message}"):
        task(**columns)


def test_the_prompt_suits_the_scorer_and_never_the_answer():
    assert "No sentence" in task(answer="a").system_prompt
    assert "Answer: N" in task(answer=1, scorer="number").system_prompt
    assert "No sentence" not in task().system_prompt + task(scorer="judge").system_prompt
    assert task(answer="a").system_prompt == task(answer="a long one " * 9).system_prompt
    assert task(answer="a", system_prompt="Be brief.").system_prompt == "Be brief."


def test_the_suites_scorers_come_back_from_their_specs():
    for each in suite_tasks(0)[:6]:
        with each.open_world() as world:
            outcome = Outcome(each.expected[0], end_state=world.end_state())
        rebuilt = scoring.scorer_for(json.loads(json.dumps(each.scoring)))
        assert rebuilt(outcome) == each.scorer(outcome)


@settings(max_examples=150)
@given(text=st.text(min_size=1) | st.text("0123456789-+.,/e $%aA()[]=²½٤", min_size=1))
def test_any_text_matches_itself_and_breaks_no_scorer(text):
    if expected := task(answer=text).expected:
        assert score(expected[0], answer=text).value == 1
        assert score(expected[0], answer=text, scorer="contains").value == 1
    assert score(text, answer=1, scorer="number+citations").value == 0


@given(st.decimals(-(10**9), 10**9, places=2), st.decimals(-(10**9), 10**9, places=2))
def test_numbers_match_only_if_they_are_equal(a, b):
    for scorer in "exact", "number", "contains":
        assert score(f"{abs(a):,}", answer=str(abs(a)), scorer=scorer).value == 1
        assert score(f"{a + 0:,}", answer=str(b + 0), scorer=scorer).value == (a == b)
