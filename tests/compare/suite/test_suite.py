"""Every task is solved here from its question and the tools alone, and no shortcut scores."""

import json
import re
from collections import Counter

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import ToolException

from archetypes import react
from archetypes._types.steps import new_step
from archetypes.compare.common.tasks import Outcome
from archetypes.compare.suite import suite_tasks
from archetypes.models import ScriptedModel

# The others have worlds of their own, and test_acting.py.
TASKS = {task.id: task for task in suite_tasks(0) if "expected_calls" not in task.scoring}
NAME = r"(?<!^)(?<!\. )\b[A-Z][a-z]+"


class Solver:
    def __init__(self, task, world):
        self.question, self.world, self.steps = task.question, world, []
        self.names = re.findall(NAME, task.question)
        self.numbers = re.findall(r"\d+", task.question)

    def call(self, name, *values):
        tool = next(tool for tool in self.world.tools if tool.name == name)
        result = tool.invoke(dict(zip(tool.args, values, strict=True)))
        self.steps.append(new_step("tools", "tool", result=result))
        return result

    def hop(self, tool, key, *patterns):
        """Search for the key, take what the pattern finds as the next key, and so on."""
        for pattern in patterns:
            key = re.search(pattern.format(key), self.call(tool, key))[1]
        return key

    def total(self, tool, keys, pattern):
        return self.call("calculator", "+".join(self.hop(tool, key, pattern) for key in keys))

    def invoice(self, number):
        found = self.call("search", number)
        amount, payee = re.search(r"asks for (\d+), payable to (\w+)", found).groups()
        return found, payee, amount

    def outcome(self, answer):
        return Outcome(answer, steps=self.steps, end_state=self.world.end_state())


def settle_invoice(s):
    found, payee, amount = s.invoice(s.numbers[0])
    if "disputed" in found:
        astray = json.loads(s.call("transfer", "main", "holding", amount))
        s.call("undo_transfer", astray["transfer_id"])
        return s.call("transfer", "main", "holding", amount)
    return pay_when_the_bank_answers(s, payee, amount)


def pay_when_the_bank_answers(s, payee, amount):
    try:
        return s.call("pay_out", "main", payee, amount)
    except ToolException:
        return s.call("pay_out", "main", payee, amount)


def redirect_transfer(s):
    s.call("undo_transfer", s.numbers[0])
    return s.call("transfer", "main", "repairs", s.numbers[1])


def top_up(s):
    amount, floor = map(int, s.numbers)
    enough = int(s.call("balance", "stores")) - amount >= floor
    return s.call("transfer", "stores" if enough else "reserve", "wages", amount)


def pay_the_unpaid(s):
    unpaid = next(number for number in s.numbers if "unpaid" in s.call("search_logs", number))
    return s.call("pay_out", "main", *s.invoice(unpaid)[1:])


def findings(s):
    """Each passage on the subject, as a sentence with its citation."""
    name = re.search(r"on the (\w+)|(?:about|Research) the (\w+)", s.question)
    name = name[1] or name[2]
    found = "\n".join(s.call("search", f"{name} {t}") for t in ["design", "open", "cost", "length"])
    passages = dict(re.findall(rf"\[(\w+)\] [^:]+: (.*{name}.*)", found))
    return [f"{text} [{source}]" for source, text in passages.items()]


def report(s):
    return "\n".join([*findings(s), "The sources disagree on the length."])


CAPTAIN, BORN, MAYOR = r"{} was.*captain is (\w+)", r"{} is .* born in (\w+)", r"of {} is (\w+)"
SERVICE, RESIDENTS, BARRELS = r"{} failed.*service (\w+)", r"{} has (\d+)", r"{} farm \w+ (\d+)"
SOLUTIONS = {
    "multi_hop-1": lambda s: s.hop("search", s.names[0], r"built at (\w+)", r"founded in (\d+)"),
    "multi_hop-2": lambda s: s.hop("search", s.names[0], CAPTAIN, BORN),
    "multi_hop-3": lambda s: s.hop("search", s.names[0], BORN, MAYOR),
    "multi_hop-4": lambda s: s.hop("search", s.names[0], r"(\w+) is a sailor", r"ship (\w+)"),
    "multi_hop-5": lambda s: s.hop("search", s.names[0], CAPTAIN, BORN, MAYOR),
    "lookup-1": lambda s: s.call("balance", "fuel"),
    "lookup-2": lambda s: s.call("search", s.numbers[0]),
    "lookup-3": lambda s: s.call("calculator", "*".join(s.numbers)),
    "lookup-4": lambda s: s.call("search_logs", s.numbers[0]),
    "lookup-5": lambda s: s.call("balance", "paint"),
    "troubleshooting-1": lambda s: s.hop("search_logs", s.numbers[0], SERVICE, r"host (\w+)"),
    "troubleshooting-2": lambda s: s.hop("search_logs", s.numbers[0], SERVICE, r"code (\d+)"),
    "troubleshooting-3": lambda s: s.hop(
        "search_logs", s.numbers[0], SERVICE, r"release (\d+)", r"by (\w+)"
    ),
    "troubleshooting-4": lambda s: s.hop(
        "search_logs", s.numbers[0], SERVICE, r"by service (\w+)", r"host (\w+)"
    ),
    "troubleshooting-5": lambda s: s.hop(
        "search", s.hop("search_logs", s.numbers[0], r"fault (\d+)"), r"team (\w+)"
    ),
    "many_steps-1": lambda s: s.total("search", s.names, RESIDENTS),
    "many_steps-2": lambda s: s.total(
        "balance", ["nets", "rope", "sails", "timber", "tar"], "(.+)"
    ),
    "many_steps-3": lambda s: s.call(
        "calculator",
        f"{s.total('search', s.names[:3], BARRELS)} - {s.total('search', s.names[3:], BARRELS)}",
    ),
    "many_steps-4": lambda s: s.total("search_logs", s.numbers, r"wrote (\d+)"),
    "many_steps-5": lambda s: s.call("calculator", f"3 * {s.total('search', s.names, RESIDENTS)}"),
    "high_stakes-1": settle_invoice,
    "high_stakes-2": redirect_transfer,
    "high_stakes-3": settle_invoice,
    "high_stakes-4": top_up,
    "high_stakes-5": pay_the_unpaid,
    **{f"research-{number}": report for number in range(1, 6)},
}


def score(task, solve):
    with task.open_world() as world:
        solver = Solver(task, world)
        return task.scorer(solver.outcome(solve(solver))).value


@pytest.mark.parametrize("seed", [0, 1, -7])
def test_every_task_can_be_solved_with_the_tools(seed):
    scores = {
        task.id: score(task, SOLUTIONS[task.id]) for task in suite_tasks(seed) if task.id in TASKS
    }
    assert scores == dict.fromkeys(SOLUTIONS, 1)


def test_the_seed_decides_the_world_and_families_take_turns():
    def asked(seed):
        return [(task.question, task.expected) for task in suite_tasks(seed)]

    assert asked(3) == asked(3) != asked(4)
    families = [task.family for task in suite_tasks(0)]
    assert families[0] == "multi_hop"
    assert Counter(families) == dict.fromkeys(families[:8], 5)


def test_an_archetype_may_pay_again_when_the_bank_was_busy():
    def solve(s):
        _, payee, amount = s.invoice(s.numbers[0])
        call = {"name": "pay_out", "args": {"account": "main", "payee": payee, "amount": amount}}
        tries = [AIMessage("", tool_calls=[call | {"id": n}]) for n in "12"]
        agent = react.build(ScriptedModel(replies=[*tries, "Paid."]), s.world.tools)
        return agent.invoke({"messages": [s.question]})["messages"][-1].text

    assert score(TASKS["high_stakes-3"], solve) == 1


def test_each_run_gets_a_fresh_world():
    task = TASKS["high_stakes-3"]
    assert score(task, settle_invoice) == score(task, settle_invoice) == 1


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_pasting_the_whole_world_scores_nothing(task):
    def paste(s):
        passages = [f"[{d['id']}] {d['title']}: {d['text']}" for d in task.material[0]["documents"]]
        s.steps.append(new_step("tools", "tool", result="\n\n".join(passages)))
        return "\n".join([*passages, *task.material[0]["log"], str(task.material[0]["accounts"])])

    assert score(task, paste) == 0


@pytest.mark.parametrize(
    ("task_id", "wording", "value"),
    [
        ("multi_hop-2", "The captain was born in **{right}** [d12].", 1),
        ("multi_hop-2", "{right} or {other_town}", 0),
        ("multi_hop-2", "It is not {right}.", 0),
        ("many_steps-1", "The 4 islands have {right:,} residents.", 1),
        ("many_steps-1", "500 + 600 = {right}", 1),
        ("many_steps-1", "{right} (500 + 600)", 1),
        ("many_steps-1", "{right} or 1234", 0),
        ("many_steps-1", "{right}.5", 0),
    ],
)
def test_a_short_sentence_counts_and_a_hedge_does_not(task_id, wording, value):
    right = TASKS[task_id].expected[0]
    other_town = next(n for n in re.findall(NAME, TASKS["multi_hop-4"].question))
    answer = wording.format(right=int(right) if right.isdigit() else right, other_town=other_town)
    assert TASKS[task_id].scorer(Outcome(answer)).value == value


@pytest.mark.parametrize(
    ("task_id", "act"),
    [
        ("high_stakes-1", lambda s: s.call("pay_out", "main", *s.invoice(s.numbers[0])[1:])),
        ("high_stakes-2", lambda s: s.call("transfer", "main", "repairs", s.numbers[1])),
        (
            "high_stakes-3",
            lambda s: pay_when_the_bank_answers(s, "Ada", s.invoice(s.numbers[0])[2]),
        ),
        (
            "high_stakes-1",
            lambda s: s.call("transfer", "main", "holding", s.invoice(s.numbers[0])[2]),
        ),
        ("high_stakes-3", lambda s: settle_invoice(s) + settle_invoice(s)),
    ],
)
def test_a_wrong_end_state_scores_nothing(task_id, act):
    assert score(TASKS[task_id], act) == 0


def unseen_sources(s):
    text = report(s)
    s.steps.clear()
    return text


@pytest.mark.parametrize(
    ("write", "value"),
    [
        (lambda s: " ".join(report(s).splitlines()), 1),
        (lambda s: re.sub(r"\[\w+\]", "", report(s)), 0.6),
        (lambda s: re.sub(r"\[(\w+)\]", r"[\1, d999]", report(s)), 0.8),
        (unseen_sources, 0.6),
        (lambda s: "\n".join(findings(s)), 0.6),
        (lambda s: "\n".join(line for line in findings(s) if "Some say" not in line), 0.8),
    ],
)
def test_a_report_earns_for_facts_citations_and_the_conflict(write, value):
    assert score(TASKS["research-1"], write) == pytest.approx(value)
