"""CodeAct: the model's actions are Python code (Wang et al., arXiv:2402.01030).

It is ReAct with one tool, an interpreter, in which the real tools are functions. Loops, filters and
sums are done there, exactly and for no tokens, and the model sees only what its code prints.

    think ──code──▶ execute ──what it printed, or its error──▶ think ──no code──▶ the answer
                     │   ▲
           the calls ▼   │ their results
       that it awaits  act
"""

from typing import Unpack

from langchain_core.messages import AIMessage

from archetypes.extras import require
from archetypes.kit import Agent, AgentGraph, Model, Options, Role, Run, Tools, at_least
from archetypes.parts.code.cells import Notebook
from archetypes.parts.code.functions import as_run_python, check_code, functions
from archetypes.parts.code.interpreter import Interpreter

__all__ = ["build"]

ACTOR = """\
You act by writing Python, with run_python. Its functions are async: await them, with keyword \
arguments, and use asyncio.gather for calls that do not need each other. Each returns data, with \
JSON parsed, or raises. Variables last until you reply to the user.
You see only what the code prints, and its last expression. So page, filter, group and count in \
code, and print little: of data that you do not know yet, a record or two and what varies in it.
There is no file, network or yield, and few modules: json, re, math, decimal, datetime, \
collections, itertools, functools, statistics, csv, random, time."""

ROLES = {"actor": Role(ACTOR, AIMessage)}


async def think(state: Notebook, run: Run) -> str:
    """Reads what its code has printed so far, and either writes more or answers."""
    reply: AIMessage = await run.ask("actor", through=as_run_python, check=check_code)
    state.offered = run.tools_as_shown
    return "execute" if run.send(reply, keep_open=True) else "finish"


def execute(state: Notebook, run: Run, *, seconds: float, megabytes: float) -> str:
    """Runs the code in a sandbox. When it awaits calls, they are made as any agent's are."""
    python = Interpreter.of(state, run, seconds, megabytes)
    has_ended = all(python.advance(call, state, run) for call in run.open_calls)
    return "think" if has_ended else "act"


def build(
    model: Model,
    tools: Tools = None,
    *,
    code_seconds: int = 10,
    code_megabytes: int = 256,
    **options: Unpack[Options],
) -> Agent:
    """Builds a CodeAct agent. It takes the arguments that all archetypes share, and these.

    Args:
        code_seconds: How long one piece of code may compute, if `Limits.tool_seconds` is not less.
            Waiting for its calls does not count.
        code_megabytes: How much memory the code's variables may take.
    """
    require("code", "CodeAct")
    at_least(1, code_seconds=code_seconds, code_megabytes=code_megabytes)
    coaching = "archetypes.coaching.code_act:COACHES"
    graph = AgentGraph(
        "code_act", model, tools, options, roles=ROLES, state=Notebook, coaching=coaching
    )
    functions(graph.tools)  # which refuses two tools of one name in Python
    graph.add_node(think, to=["execute", "finish"])
    graph.add_node(execute, to=["act", "think"], seconds=code_seconds, megabytes=code_megabytes)
    graph.add_tools("act", to="execute")
    return graph.compile()
