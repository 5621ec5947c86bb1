"""What an archetype's node can do: ask the model, call tools, leave a note, end the turn."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal, TypeVar

from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from archetypes._engine.concurrency import Work, together
from archetypes._engine.middleware import run_hooks
from archetypes._engine.model import replies
from archetypes._engine.model.call import Exchange, ask
from archetypes._engine.model.request import Prompt, offered_names, runnable_tools
from archetypes._engine.model.response_format import read_native_output
from archetypes._engine.model.written_calls import CALL_TAGS, check_no_written_call, is_only_a_call
from archetypes._engine.thread.handover import hand_over
from archetypes._engine.thread.state import Outgoing
from archetypes._engine.thread.turn import Turn
from archetypes._engine.tool.batch import rejected_calls
from archetypes.kit import decisions
from archetypes.kit.decisions import Action, D
from archetypes.kit.signals import Unusable
from archetypes.kit.steps import Problem, Status, Step, new_step
from archetypes.kit.tools import Effect, effect_of

T = TypeVar("T")
Finish = Literal["finish"]


class Run:
    """Every method obeys the agent's limits and middleware, and works sync and async."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._receipt: ToolMessage | None = None
        self._spoken: AIMessage | None = None
        self.outgoing: AIMessage | None = None

    # Reading

    @property
    def tools(self) -> dict[str, BaseTool]:
        return self._turn.setup.tools

    @property
    def question(self) -> str:
        """The user's last message."""
        return str(message.text) if (message := self._turn.question) else ""

    @property
    def steps(self) -> list[Step]:
        return self._turn.state["steps"]

    @property
    def results(self) -> list[Step]:
        """What came of the calls that were last asked for, in their order."""
        outgoing: Outgoing | None = self._turn.state.get("archetypes_outgoing")
        ids = outgoing["call_ids"] if outgoing else []
        found = {s["call"]["id"]: s for s in self.steps[-len(ids) :] if s["call"]}
        return [found.get(call_id) or self._given_result(call_id) for call_id in ids]

    def _given_result(self, call_id: str) -> Step:
        """One that `update_state` put in the thread, and that so has no step."""
        for message in reversed(self._turn.messages):
            if message.type == "tool" and message.tool_call_id == call_id:
                problem: Problem | None = "failed" if message.status == "error" else None
                return new_step("", "tool", result=str(message.text), problem=problem)
        return new_step("", "tool", result="The call gave no result.", problem="failed")

    @property
    def model_calls_left(self) -> int:
        return self._turn.setup.limits.model_calls - self._turn.state["usage"]["model_calls"]

    @property
    def tool_calls_left(self) -> int:
        return self._turn.setup.limits.tool_calls - self._turn.state["usage"]["tool_calls"]

    def effect(self, tool: str) -> Effect:
        return effect_of(self.tools.get(tool))

    def validate(self, decision: type[D], data: Any) -> D:
        """Checks a decision that did not come from the model, or raises `Unusable`."""
        return decisions.validate(decision, data, self._context(self.tools))

    def _context(self, tools: dict[str, BaseTool]) -> dict[str, Any]:
        return {"tools": tools, "rejected": rejected_calls(self.steps)}

    # Asking the model. Further keyword arguments are the fields of `Prompt`.

    async def decide(
        self,
        decision: type[D],
        instruction: str = "",
        *,
        check: Callable[[D], object] | None = None,
        shape_stands: bool = False,
        **prompt: Any,
    ) -> D:
        """A typed decision. If `check` raises `Unusable`, the model is told why and asked again.

        The reply's shape follows the instruction, so that roles can share one system prompt. With
        `shape_stands` it is in the system prompt, which a server reads only once.
        """
        shape = decisions.ask_for(decision)
        if instruction and not shape_stands:
            instruction = f"{instruction}\n{shape}"
        else:
            prompt["standing"] = f"{shape}\n{prompt.get('standing', '')}".strip()

        def read(exchange: Exchange) -> tuple[D, str]:
            context = self._context(runnable_tools(exchange.request))
            value = decisions.read_decision(decision, exchange.reply, context)
            if check:
                check(value)
            return value, str(value)

        schema = partial(decisions.json_schema, decision)
        prompt.setdefault("tools", "listed" if decisions.names_tools(decision) else "none")
        return await ask(self._turn, Prompt(instruction, schema=schema, **prompt), read)

    async def complete(self, parse: Callable[[str], D], instruction: str, **prompt: Any) -> D:
        """A decision that `parse` reads from free text. Its actions are checked as in `decide`."""

        def read(exchange: Exchange) -> tuple[D, str]:
            parsed = parse(exchange.reply.text)
            context = self._context(runnable_tools(exchange.request))
            value = decisions.validate(type(parsed), parsed.model_dump(), context)
            return value, str(value)

        return await ask(self._turn, Prompt(instruction, tools="listed", **prompt), read)

    async def write_answer(self, instruction: str, **prompt: Any) -> str:
        """Free text for the user, streamed as it comes. Pass it on to `end`."""

        def read(exchange: Exchange) -> tuple[str, str]:
            reply = exchange.reply
            is_tagged = reply.text.lstrip().startswith(("Action:", *CALL_TAGS))
            if reply.tool_calls or is_tagged or is_only_a_call(reply.text, self.tools):
                raise Unusable("no more tools can be called; give the answer in words")
            self._spoken = reply
            if isinstance(reply.content, str):
                reply.content = reply.content.strip()
            return reply.text, ""

        return await ask(self._turn, Prompt(instruction, is_answer=True, **prompt), read)

    async def chat(self, instruction: str = "") -> AIMessage:
        """The model's own reply to the thread, with native tool calls. Pass it on to `send`."""

        def read(exchange: Exchange) -> tuple[AIMessage, str]:
            reply, request = exchange.reply, exchange.request
            value, self._receipt = read_native_output(request.response_format, reply)
            if value is None:
                check_no_written_call(reply, runnable_tools(request), asked=exchange.is_retry)
            if exchange.reached_model and not self._receipt:
                _check_offered(reply, offered_names(request), self.tools)
            if value is not None:
                self._turn.write({"structured_response": value})
            return reply, reply.text if reply.tool_calls else ""

        return await ask(self._turn, Prompt(instruction, tools="native", is_answer=True), read)

    async def together(self, works: Iterable[Work[T]]) -> list[T]:
        """Runs branches in parallel, on the turn's one budget."""
        works = list(works)
        # That middleware counts a call only once it has ended, so parallel ones would overshoot.
        counted = any(isinstance(m, ModelCallLimitMiddleware) for m in self._turn.setup.middleware)
        if len(works) > 1 and not counted:
            return await together(works, self._turn.is_async)
        try:
            return [await work for work in works]
        finally:
            for work in works:
                work.close()

    async def screen_input(self) -> None:
        """For a node with no model call: lets redaction and guardrails see the input anyway."""
        await run_hooks(self._turn, "before_model")

    async def hand_over(self, agent: Runnable[Any, Any]) -> Finish:
        """Lets another agent finish the turn."""
        await hand_over(self._turn, agent)
        return "finish"

    # Acting

    def note(self, thought: str | None = None, *, plan: list[str] | None = None) -> None:
        """Puts what code has decided into the trace."""
        self._turn.record(new_step(self._turn.node, "note", thought=thought, plan=plan))

    def call(self, actions: Sequence[Action], thought: str = "") -> None:
        """Asks for these calls. The node then goes to a tools node, which fills `results`."""
        calls = [ToolCall(name=a.tool, args=a.args, id=replies.new_call_id()) for a in actions]
        # Kept out of the content, which a chat window would show as the agent's words.
        self._say(AIMessage("", tool_calls=calls, response_metadata={"thought": thought}))

    def send(self, reply: AIMessage) -> bool:
        """Adds a reply from `chat` to the thread. True if it calls tools; else the turn is over."""
        self._say(reply)
        if self._receipt:
            self._turn.add_message(self._receipt)
        elif reply.tool_calls:
            return True
        self._turn.write({"status": "answered", "reason": None})
        return False

    def end(self, text: str, status: Status = "answered", reason: str | None = None) -> Finish:
        # Streamed text keeps its message, or the stream would show it a second time.
        streamed = self._spoken and self._spoken.text == text
        if status != "answered":
            text = "\n".join([text, *self._changes_made()])
        self._say(self._spoken if self._spoken and streamed else AIMessage(text))
        self._turn.write({"status": status, "reason": reason})
        return "finish"

    def _changes_made(self) -> Iterator[str]:
        """A turn that ends with no answer may still have acted, and the user must know."""
        headings: dict[Problem | None, str] = {
            None: "Calls that may have changed something",
            "outcome unknown": "Calls whose outcome is unknown",
        }
        for problem, heading in headings.items():
            names = (s["call"]["name"] for s in self.steps if s["call"] and s["problem"] == problem)
            if writes := [name for name in dict.fromkeys(names) if self.effect(name) != "read"]:
                yield f"{heading}: {', '.join(writes)}."

    def _say(self, message: AIMessage) -> None:
        message.name = self._turn.setup.name or message.name
        if message.id and message.id in [known.id for known in self._turn.messages]:
            message = message.model_copy(update={"id": None})
        self._turn.add_message(message)
        self.outgoing = message


def _check_offered(reply: AIMessage, offered: list[str], known: Collection[str]) -> None:
    """The tools node would run a tool that middleware withheld, or name it in an error."""
    if set(known) - set(offered):
        for call in reply.tool_calls:
            if call["name"] not in offered:
                raise Unusable(f"{call['name']} is not available; the tools are {offered}")
