"""Reflex: the first rule that matches the message fires. No model is called.

A `Rule(when, tool, args, reply)` pairs a condition with one tool call and a reply. The agent has
no memory and takes one step, so it answers in milliseconds, always in the same way, and only what
its rules foresee.

    match ──a rule──▶ act ──▶ reply
      └──no rule──▶ `unanswered`, or a fallback agent
"""

import re
from collections.abc import Sequence
from os import PathLike
from typing import Any, Unpack

from langchain_core.runnables import Runnable

from archetypes.kit import Agent, AgentGraph, Model, Options, Run, Scratch, Tools, Unusable
from archetypes.parts.rules.matching import Matcher, action_for, checked
from archetypes.parts.rules.rule import Rule, load_rules
from archetypes.parts.rules.templates import fill

__all__ = ["Rule", "build", "load_rules"]


class State(Scratch):
    reply: str = "{result}"
    values: dict[str, str] = {}


async def match(
    state: State, run: Run, *, rules: list[tuple[Matcher, Rule]], has_fallback: bool
) -> str:
    """Takes the first rule that matches the message, and makes its call."""
    await run.screen_input()
    message = run.question
    for number, (matcher, rule) in enumerate(rules, 1):
        if (groups := matcher(message)) is None:
            continue
        run.note(f"rule {number} matched")
        state.values = {"input": message, **groups}
        state.reply = rule.reply or state.reply
        if rule.tool is None:
            return run.end(fill(state.reply, state.values))
        run.call([action_for(rule, run.tools[rule.tool], groups, message)])
        return "act"
    if has_fallback:
        return "fall_back"
    return run.end("No rule matches this message.", "unanswered", "no rule matched")


async def reply(state: State, run: Run) -> str:
    """Puts the tool's result into the rule's reply."""
    [result] = run.results
    if result["problem"] == "rejected":
        return run.end("The call was rejected, so it did not run.", "unanswered", "call rejected")
    if not result["ok"]:
        reason = f"the rule's call did not succeed: {result['result']}"
        return run.end(f"No answer: {reason}", "unanswered", reason)
    try:
        return run.end(fill(state.reply, {**state.values, "result": result["result"] or ""}))
    except Unusable as gap:
        return run.end(f"No answer: {gap}.", "unanswered", str(gap))


async def fall_back(state: State, run: Run, *, agent: Runnable[Any, Any]) -> str:
    """Hands the turn to the fallback agent."""
    run.note("no rule matched; the fallback agent takes over")
    return run.adopt(await run.consult(agent, streams=True))


def build(
    model: Model | None = None,
    tools: Tools = None,
    *,
    rules: Sequence[Rule] | str | PathLike[str] = (),
    fallback: Runnable[Any, Any] | None = None,
    **options: Unpack[Options],
) -> Agent:
    """Builds a reflex agent. It takes the arguments that all archetypes share, and these.

    Args:
        model: Ignored, so that switching to the reflex changes only an import.
        rules: Tried in order. A path is read with `load_rules`.
        fallback: An agent that takes the messages no rule matches. It runs within this agent's
            limits and approval.
    """
    agents = [fallback] if fallback else []
    graph = AgentGraph("reflex", None, tools, options, state=State, agents=agents)
    given = load_rules(rules) if isinstance(rules, str | PathLike) else rules
    ways = ["act", "fall_back", "finish"] if fallback else ["act", "finish"]
    ready = checked(given, graph.tools)
    reads_fields = any(re.search(r"\{result[.\[]", rule.reply or "") for _, rule in ready)
    graph.add_node(match, to=ways, rules=ready, has_fallback=bool(fallback))
    graph.add_tools("act", to="reply", return_direct=False, keep_data=reads_fields)
    graph.add_node(reply, to="finish")
    if fallback:
        graph.add_node(fall_back, to="finish", agent=fallback)
    return graph.compile()
