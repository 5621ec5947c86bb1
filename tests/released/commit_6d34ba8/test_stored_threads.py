"""Threads that commit 6d34ba8 wrote go on, from wherever they were left or could have been."""

import lzma
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from tests.released.commit_6d34ba8.agents import AGENTS, PAGES, City, agent_for, player_for
from tests.support.agents import RELEASED, ask, thread
from tests.support.scripts import asked_about, decide

LOG = lzma.decompress((Path(__file__).parent / "files/threads.sql.xz").read_bytes()).decode()
THREADS = {
    label: lines
    for label, *lines in (part.strip().split("\n") for part in LOG.split("-- thread ")[1:])
}
WROTE, LEFT = "-- wrote ", "-- left"
BOTH = ["send Zorn", "send Орн"]
each_agent = pytest.mark.parametrize("name", AGENTS)


class Program(NamedTuple):
    """Today's code on a stored thread. `writes` has those of the released code too."""

    agent: object
    config: dict
    connection: sqlite3.Connection
    writes: list

    def restore(self, lines):
        self.connection.executescript(
            "\n".join(["DELETE FROM checkpoints; DELETE FROM writes;", *lines])
        )
        self.writes[:] = [line.removeprefix(WROTE) for line in lines if line.startswith(WROTE)]

    @property
    def state(self):
        return self.agent.get_state(self.config)

    def give(self, given):
        return self.agent.invoke(given, self.config)


@pytest.fixture
def opened(server):
    """Opens a thread as it was when `invoke` last ended, or else the first time."""
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:

        def open_thread(label, first_time=False):
            (saver := SqliteSaver(connection)).setup()
            server.brain, writes, lines = player_for(label), [], THREADS[label]
            agent = agent_for(label, server.model(), saver, writes.append)
            program = Program(agent, thread(label), connection, writes)
            program.restore(lines[: lines.index(LEFT)] if first_time else lines)
            return program

        yield open_thread


def kills(lines):
    """What is on disk after each checkpoint, during each write, and when `invoke` ends."""
    ends = [
        number
        for number, line in enumerate(lines, 1)
        if line.startswith(("INSERT OR REPLACE INTO checkpoints", WROTE, LEFT))
    ]
    return [lines[:end] for end in ends[1:]]  # the first has not yet taken the question in


def answer_to(pause, writes):
    """A person who approves all, but first looks whether a write in doubt has happened."""
    if "plan" in pause.value:
        return "approve"
    decisions = []
    for action in pause.value["action_requests"]:
        has_run = f"{action['name']} {action['args'].get('topic')}" in writes
        assert not has_run or "may have taken effect" in action["description"]
        decisions.append({"type": "reject" if has_run else "approve"})
    return {"decisions": decisions}


def go_on(program, was_killed):
    pauses = () if was_killed else program.state.interrupts
    for _ in range(5):
        answers = {pause.id: answer_to(pause, program.writes) for pause in pauses}
        out = program.give(Command(resume=answers) if answers else None)
        if not (pauses := out.get("__interrupt__")):
            return out
    raise AssertionError("it keeps asking")


@pytest.mark.parametrize("label", [label for label in THREADS if not label.endswith("asked")])
def test_a_turn_goes_on_from_every_checkpoint_and_repeats_no_write(label, opened):
    program, story = opened(label), label.split("/")[1]
    # Until its first pause, an approval's thread is as a finished one.
    start = THREADS[label].index(LEFT) if story in ("approval", "second_approval") else 0
    for lines in (lines for lines in kills(THREADS[label]) if len(lines) >= start):
        where = f"cut after line {len(lines)}"
        program.restore(lines)
        stored, written = program.state.values, list(program.writes)
        before, roles = stored["messages"], [step["role"] for step in stored.get("steps", ())]
        # The player's verifier passes all, but a verdict that was stored must stand.
        own = {"undone": ["recall Zorn"], "held_back": ["send Vik"] * ("verifier" not in roles)}
        out = go_on(program, was_killed=lines[-1] != LEFT)

        assert out["messages"][: len(before)] == before, where
        assert out["messages"][-1].type == "ai" or story == "typed", where
        assert len(program.writes) == len(set(program.writes)), where
        assert set(program.writes) <= {*BOTH, *own.get(story, ())}, where
        is_in_doubt = any(step["problem"] == "outcome unknown" for step in out["steps"])
        assert written or not is_in_doubt, where
        cites_another_tool = label == "deep_research/second_approval"  # the player's draft does
        assert out["status"] == "answered" or is_in_doubt or cites_another_tool, (
            where,
            out["reason"],
        )
        assert out["status"] != "stopped", (where, out["reason"])
        if story in ("finished", "approval", "coached", "typed"):
            assert program.writes == ["send Zorn"], where
        if story.startswith("batch"):
            assert program.writes in ([], BOTH) or is_in_doubt, where
        if story == "typed" and not is_in_doubt:
            assert out["structured_response"] == City(city="Velm"), where
        if "It was undone" in out["messages"][-1].text:
            assert "recall Zorn" in program.writes, where


@pytest.mark.parametrize(
    "label",
    [
        *(f"{name}/finished" for name in AGENTS),
        *(f"{name}/{story}" for name in RELEASED[1:] for story in ("coached", "typed")),
        "planner_executor/batch",
        "reflection/undone",
        "self_ask/hops",
        "deep_research/report",
    ],
)
def test_a_finished_thread_is_whole_and_takes_a_new_message(label, opened):
    program = opened(label)
    before = program.state.values
    out = ask(program.agent, config=program.config)

    assert (before["status"], before["messages"][0].type) == ("answered", "human")
    assert "Velm" in str(before["messages"][-2:]) and before["usage"]["tool_calls"] > 0
    assert out["messages"][: len(before["messages"])] == before["messages"]
    assert out["status"] == "answered", out["reason"]


def test_a_finished_thread_keeps_its_chain_report_and_typed_answer(opened):
    chain = opened("self_ask/hops").state.values["chain"]
    assert [link["answer"] for link in chain] == ["Velm", "400", "50", "450", "Osk"]
    assert (chain[2]["passage"], chain[3]["derived_from"]) == (PAGES["Орн"], [2, 3])
    assert "450 houses" in opened("deep_research/report").state.values["report"]
    assert opened("react/typed").state.values["structured_response"] == City(city="Velm")


@each_agent
@pytest.mark.parametrize(("decision", "writes"), [("approve", ["send Zorn"]), ("reject", [])])
def test_a_waiting_approval_is_answered(name, decision, writes, opened):
    program = opened(f"{name}/approval", first_time=True)
    [question] = program.state.interrupts
    assert question.value["action_requests"][0]["args"] == {"topic": "Zorn"}

    assert "__interrupt__" not in program.give(decide(decision))
    assert program.writes == writes


@each_agent
@pytest.mark.parametrize("left", ["killed", "asked", "approved_then_asked"])
@pytest.mark.parametrize(("decision", "times"), [("approve", 2), ("reject", 1)])
def test_a_write_in_flight_runs_again_only_if_approved(name, left, decision, times, opened):
    program = opened(f"{name}/{left.replace('killed', 'asked')}", first_time=left == "killed")
    if left == "killed":
        assert asked_about(program.give(None)) == [{"topic": "Zorn"}]
    assert program.writes == ["send Zorn"]

    assert "__interrupt__" not in program.give(decide(decision))
    assert program.writes == ["send Zorn"] * times


@pytest.mark.parametrize("name", [name for name in AGENTS if name != "reflex"])
@pytest.mark.parametrize(("decision", "writes"), [("approve", BOTH), ("reject", BOTH[:1])])
def test_a_turns_second_approval_is_answered(name, decision, writes, opened):
    program = opened(f"{name}/second_approval")
    assert "__interrupt__" not in program.give(decide(decision))
    assert program.writes == writes


@pytest.mark.parametrize(("verdict", "writes"), [("approve", BOTH), ("reject", [])])
def test_a_plan_under_review_runs_as_it_was_shown_or_not_at_all(verdict, writes, opened):
    program = opened("planner_executor/review")
    out = program.give(Command(resume=verdict))
    assert (program.writes, out["status"] == "answered") == (writes, verdict == "approve")


def test_what_is_planned_in_place_of_a_reviewed_filter_is_reviewed_again(opened, server):
    program, anew = (
        opened("planner_executor/batch_review"),
        [{"tool": "send", "args": {"topic": "Zorn"}}],
    )
    server.script = [{"steps": anew}]
    out = program.give(Command(resume="approve"))
    assert (program.writes, out["__interrupt__"][0].value["plan"]) == ([], anew)
    assert program.give(Command(resume="approve"))["status"] == "answered"
    assert program.writes == ["send Zorn"]
