"""However agents nest, retry and time out, a write runs once, and what code says of it is true."""

import random
import re
import threading
from collections import Counter

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command

from archetypes import Limits, ModelError, react
from archetypes.hybrids import as_tool, cascade, route
from archetypes.models import ScriptedModel
from tests.support.agents import QUESTION, ask, make_tool, sync_and_async, thread, tool_steps
from tests.support.scripts import asked_about, calling, decide, scripted

any_graph = pytest.mark.parametrize("builder", [react.build, create_agent], ids=["ours", "stock"])
DOWN = RuntimeError("503")


def delegating(*requests):
    return [*(calling(each, tool="clerk", field="request") for each in requests), "Done."]


def with_clerk(script, tools, requests, builder=react.build, **options):
    model = ScriptedModel(replies=script)
    clerk = as_tool(builder(model, tools), name="clerk")
    return scripted(delegating(*requests), [clerk], **options), model


@any_graph
@sync_and_async
@pytest.mark.parametrize("effect", ["irreversible", "write", None])
@pytest.mark.parametrize("again", ["Pay.", "Please try to pay again."])
def test_an_agent_that_is_asked_again_does_not_pay_again(builder, mode, effect, again):
    pay, paid = make_tool(effect)
    script = [calling("Ада"), DOWN, calling("Ада"), calling("Ада"), "Paid."]
    outer, model = with_clerk(script, [pay], ["Pay.", again], builder)
    first = tool_steps(ask(outer, mode))[0]

    assert paid == ["Ада"]
    assert 'lookup({"topic": "Ада"}): done' in first["result"]
    assert 'lookup({"topic": "Ада"}): done' in model.requests[2][0].text


@any_graph
@sync_and_async
def test_a_cascade_goes_on_after_an_outage_and_knows_a_write_in_another_spelling(builder, mode):
    paid = []

    def pay(amount: int) -> None:
        """Pay."""
        paid.append(amount)

    scripts = (
        [calling(5, tool="pay", field="amount"), DOWN],
        [*(calling(amount, tool="pay", field="amount") for amount in (6, "5")), "Paid."],
    )
    agents = [builder(ScriptedModel(replies=script), [pay]) for script in scripts]
    ask(cascade(agents), mode)
    assert paid == [5, 6]


def test_a_later_agent_of_a_cascade_cannot_repeat_a_write_by_delegating_it():
    pay, paid = make_tool("write")
    second, _ = with_clerk([calling("a"), calling("b"), calling("a"), "Paid."], [pay], ["Pay."])
    ask(cascade([scripted([calling("a"), DOWN], [pay]), second]))
    assert paid == ["a", "b"]


def test_a_call_that_was_rejected_is_not_put_to_the_user_by_the_next_delegation():
    pay, paid = make_tool("write")
    options = {"approve_writes": True, "checkpointer": InMemorySaver()}
    script = [calling("a"), "No.", calling("a"), "No."]
    outer, _ = with_clerk(script, [pay], ["Pay.", "Do pay."], **options)
    ask(outer, config=thread())
    out = outer.invoke(decide("reject"), thread())
    assert (asked_about(out), paid, out["status"]) == ([], [], "answered")


@any_graph
def test_separate_jobs_may_turn_on_off_and_on(builder):
    switch, states = make_tool("write")
    script = [reply for state in ("on", "off", "on") for reply in (calling(state), "Set.")]
    ask(with_clerk(script, [switch], ["On.", "Off.", "On again."], builder)[0])
    assert states == ["on", "off", "on"]


@any_graph
def test_an_unmarked_read_gives_its_result_to_a_second_job_too(builder):
    lookup, _ = make_tool(None, lambda topic: "Velm")
    outer, model = with_clerk([calling("a"), "1", calling("a"), "2"], [lookup], "xy", builder)
    ask(outer)
    assert "Velm" in model.requests[-1][-1].text


@any_graph
@sync_and_async
@pytest.mark.parametrize("limits", [Limits(tool_seconds=0.5), Limits(seconds=0.5)])
@pytest.mark.parametrize("way", ["tool", "cascade"])
def test_a_write_that_is_under_way_at_a_timeout_is_in_the_trace(builder, mode, limits, way):
    if (way, builder, limits.seconds) == ("cascade", create_agent, 900):
        limits = Limits(seconds=0.5)  # nothing times that graph's single calls
    released = threading.Event()
    pay, paid = make_tool("write", lambda topic: released.wait(1.5) and "Paid.")
    script = [calling("a"), "Hm."]
    if way == "tool":
        outer, _ = with_clerk(script, [pay], ["Pay."], builder, limits=limits)
    else:
        outer = cascade([builder(ScriptedModel(replies=script), [pay])], limits=limits)
    out = ask(outer, mode)
    released.set()

    problems = [step["problem"] for step in tool_steps(out) if step["call"]["name"] == "lookup"]
    assert problems == ["outcome unknown"] * len(paid)


class Schedule:
    """Agents three deep. Each starts the whole job over, and its model may fail at any step."""

    def __init__(self, seed):
        self.random, self.released = random.Random(seed), threading.Event()
        self.effect = self.random.choice(["write", "irreversible"])
        self.paid, self.rejected, self.asked = Counter(), set(), Counter()
        self.fates = {n: self.random.choice(["ok"] * 4 + ["hangs", "declined"]) for n in "abc"}
        self.tools = [make_tool(self.effect, self.pays(n), f"pay_{n}")[0] for n in "abc"]

    def pays(self, name):
        def does(topic):
            if self.fates[name] == "declined":
                return "Error: declined"
            self.paid[f"pay_{name}"] += 1
            if self.fates[name] == "hangs":
                self.released.wait(5)
            return "Paid."

        return does

    def model(self, moves, fails):
        def reply(messages):
            results = [m for m in messages if m.type == "tool" and m.tool_call_id in own]
            if self.random.random() < fails:
                raise DOWN
            is_done = any(m.name.startswith("clerk") and m.status != "error" for m in results)
            if is_done or len(results) == len(moves):
                return last_words
            own.add((move := moves[len(results)]()).tool_calls[0]["id"])
            return move

        own = set()
        last_words = self.random.choice(["Done.", ""])  # with none, code has the last word

        return ScriptedModel(replies=[reply] * 2000)

    def agent(self, depth, **options):
        if not depth:
            order = self.random.sample("abc", 3)
            moves = [lambda n=n: calling("x", tool=f"pay_{n}") for n in order]
            builder = self.random.choice([react.build] * 3 + [create_agent])
            return builder(self.model(moves, 0.2), self.tools)
        kind = self.random.choice(["tool", "cascade", "route"])
        if kind == "cascade":
            return cascade([self.agent(depth - 1), self.agent(depth - 1)], **options)
        if kind == "route":
            return route({"only": self.agent(depth - 1)}, lambda messages: "only", **options)
        name = f"clerk{depth}"
        moves = [lambda r=r: calling(r, tool=name, field="request") for r in ("Pay.", "Retry.")]
        clerk = as_tool(self.agent(depth - 1), name=name)
        return react.build(self.model(moves, 0), [clerk], **options)

    def answer(self, pause):
        [call] = pause.value["action_requests"]
        self.asked[call["name"]] += call["name"] in self.rejected
        if call["name"].startswith("pay") and self.random.random() < 0.2:
            self.rejected.add(call["name"])
        return {"decisions": [{"type": "reject" if call["name"] in self.rejected else "approve"}]}


@pytest.mark.parametrize("seed", range(40))
def test_seeded_schedules(seed):
    world = Schedule(seed)
    limits = Limits(tool_seconds=0.5 if "hangs" in world.fates.values() else 60, model_calls=500)
    agent = world.agent(3, limits=limits, approve_writes=seed % 2, checkpointer=InMemorySaver())
    given, answered = QUESTION, []
    try:
        while pauses := (out := agent.invoke(given, thread())).get("__interrupt__"):
            if answered and world.random.random() < 0.3:  # an old answer arrives again
                agent.invoke(world.random.choice(answered), thread())
            answered.append(given := Command(resume={p.id: world.answer(p) for p in pauses}))
    except (ModelError, RuntimeError) as error:
        assert "503" in str(error)
        out = None
    finally:
        world.released.set()

    assert set(world.paid.values()) <= {1}
    assert not world.rejected & world.paid.keys() and not any(world.asked.values())
    if out:
        steps = [step for step in tool_steps(out) if step["call"]["name"].startswith("pay")]
        done = {step["call"]["name"] for step in steps if step["ok"]}
        unknown = {s["call"]["name"] for s in steps if s["problem"] == "outcome unknown"}
        assert done <= world.paid.keys() <= done | unknown
        if out["status"] != "answered":
            assert set(re.findall(r"pay_\w", out["messages"][-1].text.partition("\nCalls")[2])) == (
                done | unknown
            )


def test_a_node_that_a_second_approval_runs_again_does_not_repeat_its_first_write():
    pay, paid = make_tool(None)

    def pay_both(state):
        calls = [
            {"type": "tool_call", "name": pay.name, "args": {"topic": t}, "id": t} for t in "ab"
        ]
        return {"messages": [*map(pay.invoke, calls)]}

    inner = StateGraph(MessagesState).add_node(pay_both).set_entry_point("pay_both").compile()
    agent = cascade([inner], approve_writes=True, checkpointer=InMemorySaver())
    out = ask(agent, config=thread())
    while pauses := out.get("__interrupt__"):
        yes = {pause.id: {"decisions": [{"type": "approve"}]} for pause in pauses}
        out = agent.invoke(Command(resume=yes), thread())
    assert (paid, out["status"]) == (["a"], "stopped")
