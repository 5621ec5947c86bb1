"""Lets a small model decline. Asked for a call, it always makes one, however ill the tool fits.

So its first call is followed by a yes-or-no question about that tool. The question is about the
subject: asked whether its tools can do the job, it says no to any job of several steps.
"""

import re
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool

from archetypes.kit import Action, Ask, Coach, Decision, Question, Run, effect_of, parameters_of

FITS = """\
Request: {request}

Is the tool about the same subject as the request? Answer yes or no."""
NO_TOOL = """\
None of your tools fits this request. Reply in one or two sentences. If it needs an action or a \
look-up, say that you cannot do that."""
# A tool that takes one of these, such as a search or a calculator, has no subject of its own.
_ANY_SUBJECT = {"query", "q", "question", "request", "expression", "code", "command", "path", "url"}


def may_decline(coach: Coach) -> Coach:
    """For the coach of an archetype's first role."""

    async def coached(question: Question, ask: Ask, state: Any, run: Run) -> Any:
        # A later message may rest on earlier ones. A model with native calls is trained to decline.
        is_first = not run.steps and sum(m.type in ("human", "tool") for m in run.messages) == 1
        reply = await coach(question, ask, state, run)
        if not is_first or question.protocol == "native" or await _fits(reply, ask, run):
            return reply
        text = await ask(Question("", str, NO_TOOL, streams=False))
        return AIMessage(text) if question.reply is AIMessage else question.reply(answer=text)

    return coached


async def _fits(reply: Any, ask: Ask, run: Run) -> bool:
    tools = [run.tools[name] for name in _tools_called(reply) if name in run.tools]
    # A read that misses does no harm, and a search can follow it.
    only_reads = all(effect_of(tool) == "read" for tool in tools)
    if not tools or any(map(_takes_any_subject, run.tools.values() if only_reads else tools)):
        return True
    asked = Question("", str, FITS.format(request=run.question), tools=[tools[0].name])
    said = await ask(asked.but(thread="none", streams=False))
    return not re.match(r"\W*(no|нет)\b", said, re.IGNORECASE)


def _takes_any_subject(tool: BaseTool) -> bool:
    return not _ANY_SUBJECT.isdisjoint(parameters_of(tool)["properties"])


def _tools_called(part: Any) -> Iterator[str]:
    if isinstance(part, AIMessage):
        yield from (call["name"] for call in part.tool_calls)
    elif isinstance(part, Action):
        yield part.tool
    elif isinstance(part, Decision | list):
        for inner in part if isinstance(part, list) else vars(part).values():
            yield from _tools_called(inner)
