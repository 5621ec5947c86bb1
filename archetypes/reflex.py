"""Reflex: the first rule that matches the message fires. No model is called.

A `Rule(when, tool, args, reply)` pairs a condition with one tool call and a reply. The agent has
no memory and takes one step, so it answers in milliseconds, always in the same way, and only what
its rules foresee.

    match ──a rule──▶ act ──▶ reply
      └──no rule──▶ `unanswered`, or a fallback agent
"""

import re
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Unpack

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from archetypes._engine.setup import Model, Options, Tools
from archetypes._engine.thread.state import Scratch
from archetypes.errors import InputError
from archetypes.kit.arguments import mend_arguments, mend_name
from archetypes.kit.decisions import Action
from archetypes.kit.graph import Agent, AgentGraph
from archetypes.kit.run import Run
from archetypes.kit.tools import parameters_of
from archetypes.parts.rules import Rule, load_rules

__all__ = ["Rule", "build", "load_rules"]

Matcher = Callable[[str], dict[str, str] | None]
PLACEHOLDER = re.compile(r"\{(?:(?P<name>(?!\d)\w+)|(?P<text>\{\w+\}))\}")


class State(Scratch):
    reply: str = "{result}"
    values: dict[str, str] = {}


async def match(
    state: State, run: Run, *, rules: list[tuple[Matcher, Rule]], has_fallback: bool
) -> Literal["act", "fall_back", "finish"]:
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


async def reply(state: State, run: Run) -> Literal["finish"]:
    """Puts the tool's result into the rule's reply."""
    [result] = run.results
    text = fill(state.reply, {**state.values, "result": result["result"] or ""})
    if result["problem"] == "rejected":
        return run.end("The call was rejected, so it did not run.", "unanswered", "call rejected")
    if not result["ok"]:
        reason = f"the rule's call did not succeed: {result['result']}"
        return run.end(f"No answer: {reason}", "unanswered", reason)
    if not text.strip():
        return run.end("The tool returned nothing.", "unanswered", "the tool returned nothing")
    return run.end(text)


async def fall_back(state: State, run: Run, *, agent: Runnable[Any, Any]) -> Literal["finish"]:
    """Hands the turn to the fallback agent."""
    run.note("no rule matched; the fallback agent takes over")
    return await run.hand_over(agent)


def action_for(rule: Rule, tool: BaseTool, groups: dict[str, str], message: str) -> Action:
    parameters = parameters_of(tool)
    args = {
        name: text for name, text in groups.items() if text and name in parameters["properties"]
    }
    args |= fill(dict(rule.args or {}), {"input": message, **groups})
    if not args and len(required := parameters.get("required", ())) == 1:
        args = {required[0]: message}
    return Action(tool=tool.name, args=mend_arguments(tool, args))


def fill(template: Any, values: Mapping[str, str]) -> Any:
    """One pass over known names only, so that braces in a message or result stay text."""
    if isinstance(template, str):
        return PLACEHOLDER.sub(
            lambda found: found["text"] or values.get(found["name"], found[0]), template
        )
    if isinstance(template, dict):
        return {key: fill(value, values) for key, value in template.items()}
    return [fill(item, values) for item in template] if isinstance(template, list) else template


def matcher_for(when: Any) -> Matcher:
    if callable(when):
        return lambda message: {} if when(message) else None
    if isinstance(when, list | tuple) and when and all(isinstance(w, str) and w for w in when):
        when = rf"(?<!\w)(?:{'|'.join(map(re.escape, when))})(?!\w)"
    if not isinstance(when, str | re.Pattern):
        raise ValueError("`when` must be a regex, a list of keywords or a function")
    pattern = re.compile(when, re.IGNORECASE) if isinstance(when, str) else when
    return lambda message: found.groupdict("") if (found := pattern.search(message)) else None


def checked(rules: Sequence[Rule], tools: Mapping[str, BaseTool]) -> list[tuple[Matcher, Rule]]:
    """A wrong rule fails at build time, and not when some user's message first reaches it."""
    ready = []
    for number, rule in enumerate(rules, 1):
        try:
            check_parts(rule, tools)
            ready.append((matcher_for(rule.when), rule))
            check_placeholders(rule)
        except (ValueError, re.error) as error:
            raise InputError(f"rule {number}: {error}") from None
    return ready


def check_parts(rule: Rule, tools: Mapping[str, BaseTool]) -> None:
    if not isinstance(rule, Rule):
        raise ValueError(f"it is a {type(rule).__name__}; write Rule(when, tool, args, reply)")
    if not isinstance(rule.tool, str | None):
        raise ValueError("`tool` must be the tool's name")
    if not isinstance(rule.args, Mapping | None) or not isinstance(rule.reply, str | None):
        raise ValueError("`args` must be a mapping, and `reply` a text")
    if rule.tool is None:
        if not rule.reply:
            raise ValueError("it needs a tool or a reply")
    elif rule.tool not in tools:
        raise ValueError(f"there is no tool {rule.tool!r}; the tools are {list(tools)}")
    else:
        schema = parameters_of(tools[rule.tool])
        taken = list(schema["properties"])
        takes_any = schema.get("additionalProperties") or {"kwargs", "__arg1"} & set(taken)
        for name in rule.args or ():
            if not takes_any and mend_name(str(name), taken) not in taken:
                raise ValueError(f"{rule.tool} has no argument {name!r}; it takes {taken}")


def check_placeholders(rule: Rule) -> None:
    groups = re.compile(rule.when).groupindex if isinstance(rule.when, str | re.Pattern) else ()
    result = ["result"] if rule.tool else []
    for template, more in ((rule.args, []), (rule.reply, result)):
        known = ["input", *groups, *more]
        for found in PLACEHOLDER.finditer(str(template)):
            if found["name"] and found["name"] not in known:
                raise ValueError(
                    f"{found[0]} is not one of {known}; write {{{found[0]}}} to keep it as text"
                )


def build(
    model: Model | None = None,
    tools: Tools = None,
    *,
    rules: Sequence[Rule] | str | PathLike[str] = (),
    fallback: Runnable[Any, Any] | None = None,
    **options: Unpack[Options],
) -> Agent:
    """Builds a reflex agent. It takes the arguments of `create_agent`, `limits`, and these.

    Args:
        model: Ignored, so that switching to the reflex changes only an import.
        rules: Tried in order. A path is read with `load_rules`.
        fallback: An agent that takes the messages no rule matches. Its limits, middleware and
            approval are its own.
    """
    graph = AgentGraph(State, None, tools, **options)
    given = load_rules(rules) if isinstance(rules, str | PathLike) else rules
    graph.add_node(match, rules=checked(given, graph.setup.tools), has_fallback=bool(fallback))
    graph.add_tools("act", then="reply", return_direct=False)
    graph.add_node(reply)
    if fallback:
        graph.add_node(fall_back, timed=False, agent=fallback)
    return graph.compile()
