"""Holds ReAct against `create_agent`, so that a change upstream shows here first."""

import random
from itertools import count
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as stock
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.decisions import BaseDecisionModel, ClassifierResponse
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import StructuredTool, ToolException, tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel, create_model

from archetypes.models import ScriptedModel
from archetypes.react import build
from tests.support.agents import ask, sync_and_async, thread


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@tool
def note(text: str) -> dict:
    """Save a note."""
    return {"saved": text}


@tool(return_direct=True)
def show(text: str) -> str:
    """Show text to the user."""
    return text


add.metadata = {"effect": "read"}


class Total(BaseModel):
    """The sum."""

    value: int


def calls(*made, text=""):
    return AIMessage(text, tool_calls=[{"id": i, "name": n, "args": a} for i, n, a in made])


@stock.after_model(can_jump_to=["model"])
def insist(state, runtime):
    if state["messages"][-1].text == "Dunno.":
        return {"messages": [HumanMessage("Try again.")], "jump_to": "model"}
    return None


@stock.before_model(can_jump_to=["tools"])
def add_first(state, runtime):
    return (
        {"messages": [ADD.model_copy()], "jump_to": "tools"}
        if len(state["messages"]) == 1
        else None
    )


@stock.before_model
def undeclared(state, runtime):
    return {"jump_to": "end"}


@stock.after_model
def drop_calls(state, runtime):
    return {"messages": [state["messages"][-1].model_copy(update={"tool_calls": []})]}


ADD = calls(("1", "add", {"a": 1, "b": 2}), text="Adding.")
MIXED = calls(
    ("1", "add", {"a": 1, "b": 2}),
    ("2", "note", {"text": "Привет"}),
    ("3", "add", {"a": 3, "b": 4}),
)
TODO = calls(("1", "write_todos", {"todos": [{"content": "Add", "status": "pending"}]}))
EDIT = {"type": "edit", "edited_action": {"name": "note", "args": {"text": "Edited"}}}
APPROVAL = {"middleware": [stock.HumanInTheLoopMiddleware({"note": True})]}
CASES = {
    "no call": (["Hello."], {}),
    "one call": ([ADD, "3"], {"system_prompt": "Be exact.", "name": "adder"}),
    "two steps": ([ADD, calls(("2", "add", {"a": 3, "b": 3})), "6"], {}),
    "reads and a write": ([MIXED, "Done."], {}),
    "unknown tool": ([calls(("1", "multiply", {})), "Sorry."], {}),
    "wrong type": ([calls(("1", "add", {"a": "one", "b": 2})), "Sorry."], {}),
    "missing argument": ([calls(("1", "add", {"a": 1})), "Sorry."], {}),
    "return direct": ([calls(("1", "show", {"text": "Hi"}))], {}),
    "tool strategy": (
        [ADD, calls(("2", "Total", {"value": 3}))],
        {"response_format": ToolStrategy(Total)},
    ),
    "provider strategy": ([ADD, {"value": 3}], {"response_format": ProviderStrategy(Total)}),
    "model limit": ([ADD], {"middleware": [stock.ModelCallLimitMiddleware(run_limit=1)]}),
    "tool limit": ([MIXED, "Done."], {"middleware": [stock.ToolCallLimitMiddleware(run_limit=1)]}),
    "tool limit ends": (
        [MIXED],
        {"middleware": [stock.ToolCallLimitMiddleware(run_limit=1, exit_behavior="end")]},
    ),
    "redaction": (
        [ADD, "Mail b@x.example"],
        {"middleware": [stock.PIIMiddleware("email", apply_to_output=True)]},
    ),
    "todo list": ([TODO, "Planned."], {"middleware": [stock.TodoListMiddleware()]}),
    "jump to model": (["Dunno.", "3"], {"middleware": [insist]}),
    "jump to tools": (["3"], {"middleware": [add_first]}),
    "undeclared jump": (["3"], {"middleware": [undeclared]}),
    "calls removed": ([ADD], {"middleware": [drop_calls]}),
    "approve": ([MIXED, "Done."], APPROVAL, {"type": "approve"}),
    "edit": ([MIXED, "Done."], APPROVAL, EDIT),
    "reject": ([MIXED, "Done."], APPROVAL, {"type": "reject", "message": "No."}),
    "respond": ([MIXED, "Done."], APPROVAL, {"type": "respond", "message": "Saved by hand."}),
}


def essentials(messages):
    fields = ("type", "content", "name", "tool_calls", "tool_call_id", "status")
    return [[getattr(message, field, None) for field in fields] for message in messages]


class Model(ScriptedModel):
    """Notes the tools that it is offered, and passes for a provider that can search them."""

    offered: list = []

    def _generate(self, messages, stop=None, run_manager=None, **settings):
        self.offered.append(settings.get("tools") or [])
        return super()._generate(messages)

    def _get_ls_params(self, **settings):
        return {"ls_provider": "anthropic"}


def play(builder, mode, replies, options, decision=None, tools=(add, note, show)):
    model = Model(replies=replies)
    agent = builder(model, list(tools), checkpointer=InMemorySaver(), **options)
    out = ask(agent, mode, {"messages": [("user", "I am a@x.example. Add 1 and 2.")]}, thread())
    asked = [pause.value for pause in out.get("__interrupt__", ())]
    if decision:
        out = ask(agent, mode, Command(resume={"decisions": [decision]}), thread())
    return {
        "messages": essentials(out["messages"]),
        "requests": [essentials(request) for request in model.requests],
        "offered": model.offered,
        "asked": asked,
        "structured_response": out.get("structured_response"),
        "todos": out.get("todos"),
    }


@sync_and_async
@pytest.mark.parametrize("case", CASES)
def test_message_for_message(case, mode):
    theirs = play(create_agent, mode, *CASES[case])
    assert len(theirs["requests"]) == len(CASES[case][0])
    assert play(build, mode, *CASES[case]) == theirs


class Classifier(BaseDecisionModel):
    """Finds every call risky, and always chooses the route "b"."""

    model: str = "scripted"
    _provider = property(lambda self: "scripted")

    def _classify(self, state, questions):
        risky = {"type": "noul", "noul": 0.99}
        route = {"type": "choice", "choice": "b", "probabilities": {"b": 1.0}, "confidence": 1.0}
        answers = {name: risky if q.type == "noul" else route for name, q in questions.items()}
        return ClassifierResponse(model=self.model, answers=answers)


class Selector(ScriptedModel):
    def with_structured_output(self, schema, **settings):
        return RunnableLambda(lambda messages: {"tools": ["add"]})


@tool
def fail() -> str:
    """Always fails."""
    raise ValueError("no")


def saying(*replies):
    return ScriptedModel(replies=list(replies))


def searching(loading, *replies):
    search = calls(("s", "tool_search", {"query": "add numbers"}))
    made = stock.ToolSearchMiddleware(searchable_tools=["add"], loading=loading)
    return made, [search, *replies, "3"]


def dispatched(call_id, **arguments):
    return calls((call_id, "call_tool", {"name": "add", "arguments": arguments}))


NO_PAYLOAD = stock.TracePolicy(
    process_inputs=stock.omit_payload, process_outputs=stock.omit_payload
)
FAILING = calls(("1", "fail", {}))
# Each makes a middleware afresh, with replies that give it something to do.
STOCK = {
    "auto mode": lambda: (
        stock.AutoModeMiddleware(tools=["note"], classifier=Classifier()),
        [MIXED, "Done."],
    ),
    "context editing": lambda: (
        stock.ContextEditingMiddleware(edits=[stock.ClearToolUsesEdit(trigger=5, keep=1)]),
        [MIXED, "Done."],
    ),
    "file search": lambda: (
        stock.FilesystemFileSearchMiddleware(root_path=str(Path(__file__).parent)),
        [calls(("1", "glob_search", {"pattern": Path(__file__).name})), "Found."],
    ),
    "emulator": lambda: (stock.LLMToolEmulator(model=saying("4")), [ADD, "4"]),
    "selector": lambda: (stock.LLMToolSelectorMiddleware(model=Selector()), [ADD, "3"]),
    "fallback": lambda: (stock.ModelFallbackMiddleware(saying("3")), [ValueError("down")]),
    "refusal": lambda: (stock.ModelRefusalMiddleware(), [ADD, "3"]),
    "model retry": lambda: (
        stock.ModelRetryMiddleware(initial_delay=0),
        [ConnectionError("down"), "3"],
    ),
    "router": lambda: (
        stock.ModelRouterMiddleware(
            choices={name: stock.ModelChoice(saying(name), name) for name in "ab"},
            instructions="Choose.",
            classifier=Classifier(),
        ),
        [],
    ),
    "provider's search": lambda: (
        stock.ProviderToolSearchMiddleware(searchable_tools=["add"]),
        [ADD, "3"],
    ),
    "shell": lambda: (
        stock.ShellToolMiddleware(),
        [calls(("1", "shell", {"command": "echo Привет"})), "Done."],
    ),
    "summary": lambda: (
        stock.SummarizationMiddleware(
            saying("So far."), trigger=("messages", 5), keep=("messages", 2)
        ),
        [ADD, calls(("2", "add", {"a": 3, "b": 3})), "6"],
    ),
    "tool error": lambda: (
        stock.ToolErrorMiddleware(lambda error, request: "It failed."),
        [FAILING, "Sorry."],
    ),
    "tool retry": lambda: (stock.ToolRetryMiddleware(initial_delay=0), [FAILING, "Sorry."]),
    "search and bind": lambda: searching("bind", ADD),
    "search and dispatch": lambda: searching("dispatch", dispatched("1", a=1, b=2)),
    "a wrong dispatch": lambda: searching("dispatch", dispatched("1", a=1), dispatched("2", a=2)),
    "search alone": lambda: searching(None),
}


def play_stock(builder, mode, case):
    middleware, replies = STOCK[case]()
    return play(builder, mode, replies, {"middleware": [middleware]}, tools=[add, note, fail])


@pytest.mark.filterwarnings("ignore:.* is in beta")
@sync_and_async
@pytest.mark.parametrize("case", STOCK)
def test_with_each_stock_middleware(case, mode):
    theirs = play_stock(create_agent, mode, case)
    assert len(theirs["requests"]) == len(STOCK[case]()[1])
    assert play_stock(build, mode, case) == theirs


@pytest.mark.filterwarnings("ignore:.* is in beta")
def test_no_stock_middleware_is_left_out():
    offered = [getattr(stock, name) for name in stock.__all__]
    kinds = {k for k in offered if isinstance(k, type) and issubclass(k, stock.AgentMiddleware)}
    played = [m for case in CASES.values() for m in case[1].get("middleware", ())]
    played += [make()[0] for make in STOCK.values()]
    assert kinds - set(map(type, played)) == {stock.AgentMiddleware}


@sync_and_async
@pytest.mark.parametrize("policy", [None, NO_PAYLOAD])
def test_the_trace_policy_reaches_every_node_but_the_tools(policy, mode):
    def has_payload(builder, tools_node):
        agent, tracer = builder(saying(ADD, "3"), [add]), RunCollectorCallbackHandler()
        stock.configure_trace_policy(policy)
        try:
            ask(agent, mode, config={"callbacks": [tracer]})
        finally:
            stock.configure_trace_policy(None)
        spans = tracer.traced_runs[0].child_runs
        return {(run.name == tools_node, bool(run.inputs or run.outputs)) for run in spans}

    assert has_payload(build, "act") == has_payload(create_agent, "tools")


VALUES = {
    int: [0, 7, -3],
    str: ["", "Привет", "b@x.example", '{"a": 1}'],
    float: [2.5, 1e9],
    list[int]: [[], [1, 2]],
}
RESULTS = [
    "Done.",
    "Пишите на c@x.example",
    0,
    None,
    {"rows": [1, 2]},
    ToolException("No such row."),
]


def invented_tool(dice, name, runs):
    kinds = {f"field{n}": dice.choice(list(VALUES)) for n in range(dice.randint(0, 2))}
    result = dice.choice(RESULTS)

    def run(**args):
        runs.append((name, args))
        if isinstance(result, Exception):
            raise result
        return result

    fields = {field: (kind, ...) for field, kind in kinds.items()}
    made = StructuredTool(
        name=name,
        description=f"Does {name}.",
        args_schema=create_model(name, serial=(int, ...), **fields),
        func=run,
        handle_tool_error=True,
        return_direct=not isinstance(result, Exception) and dice.random() < 0.1,
        metadata=dice.choice([None, {"effect": "read"}, {"effect": "write"}]),
    )
    return made, kinds


def invented_middleware(dice, names):
    choices = [
        stock.PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True),
        stock.ModelCallLimitMiddleware(run_limit=dice.randint(1, 3)),
        stock.ToolCallLimitMiddleware(run_limit=dice.randint(1, 4)),
        stock.HumanInTheLoopMiddleware({dice.choice(names): True}),
        stock.ContextEditingMiddleware(edits=[stock.ClearToolUsesEdit(trigger=20, keep=1)]),
        stock.TodoListMiddleware(),
        stock.ToolRetryMiddleware(max_retries=1, initial_delay=0),
        stock.ModelRetryMiddleware(),
        stock.dynamic_prompt(lambda request: f"There are {len(request.messages)} messages."),
    ]
    return dice.sample(choices, dice.randint(0, 3))


def play_invented(builder, seed):
    """Two turns. No call is made twice, since a repeated write is a deliberate difference."""
    dice, runs, serials = random.Random(seed), [], count()
    tools = {f"tool{n}": invented_tool(dice, f"tool{n}", runs) for n in range(dice.randint(1, 3))}

    def invented_call():
        name, serial = dice.choice(list(tools)), next(serials)
        args = {field: dice.choice(VALUES[kind]) for field, kind in tools[name][1].items()}
        return f"c{serial}", name, {"serial": serial} | args

    def invented_reply():
        made = [invented_call() for _ in range(dice.choice([0, 1, 1, 2, 3]))]
        return calls(*made, text=dice.choice(["", "On it."])) if made else "Mail d@x.example."

    model = ScriptedModel(replies=[*(invented_reply() for _ in range(6)), "One.", "Two."])
    middleware = invented_middleware(dice, list(tools))
    # Two more: a refused `return_direct` call goes back to the model, and nobody is asked about
    # a call that is over a limit.
    kinds = (stock.HumanInTheLoopMiddleware, stock.ToolCallLimitMiddleware)
    refusing = [each for each in middleware if isinstance(each, kinds)]
    is_direct = any(made.return_direct for made, _ in tools.values())
    options = {
        "middleware": [each for each in middleware if each not in refusing[not is_direct :]],
        "system_prompt": dice.choice([None, "Be exact."]),
        "name": dice.choice([None, "clerk"]),
    }
    agent = builder(model, [t for t, _ in tools.values()], checkpointer=InMemorySaver(), **options)
    mode, asked = dice.choice(["invoke", "ainvoke"]), []
    for text in ("I am a@x.example.", "И ещё раз."):
        out = ask(agent, mode, {"messages": [("user", text)]}, thread())
        while pauses := out.get("__interrupt__"):
            asked.append(pauses[0].value)
            verdicts = [dice.choice(["approve", "reject"]) for _ in asked[-1]["action_requests"]]
            answer = {"decisions": [{"type": verdict} for verdict in verdicts]}
            out = ask(agent, mode, Command(resume=answer), thread())
    return {
        "messages": essentials(out["messages"]),
        "requests": [essentials(request) for request in model.requests],
        "runs": sorted(runs, key=lambda run: run[1]["serial"]),
        "asked": asked,
    }


@pytest.mark.parametrize("seed", range(80))
def test_with_invented_tools_replies_and_middleware(seed):
    assert play_invented(build, seed) == play_invented(create_agent, seed)
