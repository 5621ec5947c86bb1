"""What an archetype's node can do: ask a role, call tools, run an agent, end the turn."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, Literal, TypeVar

from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from archetypes._engine.concurrency import Work, together
from archetypes._engine.middleware import run_hooks
from archetypes._engine.model import forms, typed
from archetypes._engine.model.call import ask
from archetypes._engine.model.replies import new_call_id
from archetypes._engine.thread import inner_agents, typed_answers
from archetypes._engine.thread.turn import Turn
from archetypes._engine.tool import batch
from archetypes._engine.tool.results import text_of
from archetypes.errors import InputError
from archetypes.kit.decisions import Action, D
from archetypes.kit.limits import Limits
from archetypes.kit.roles import Question
from archetypes.kit.scratch import Scratch
from archetypes.kit.steps import Call, Problem, Status, Step, new_step
from archetypes.kit.tools import Effect, effect_of
from archetypes.models.clients import calls_tools

T = TypeVar("T")
Finish = Literal["finish"]


class Run:
    """A node's second argument. Every method obeys the limits and middleware, sync and async."""

    def __init__(self, turn: Turn, state: Scratch) -> None:
        self._turn, self._state = turn, state
        self._agent_numbers = count()
        self._streamed: AIMessage | None = None

    # Reading

    @property
    def question(self) -> str:
        """The user's last message."""
        return str(message.text) if (message := self._turn.question) else ""

    @property
    def messages(self) -> Sequence[AnyMessage]:
        """The thread so far."""
        return self._turn.messages

    @property
    def context(self) -> Any:
        """What the caller passed as `context=`."""
        return self._turn.runtime.context

    @property
    def tools(self) -> Mapping[str, BaseTool]:
        """By name. Those that middleware adds to a request are here from then on."""
        return self._turn.tools

    @property
    def steps(self) -> list[Step]:
        """This turn's trace, without the steps of inner agents."""
        return self._turn.own_steps

    @property
    def inner_steps(self) -> list[Step]:
        """The steps of the agents that this node has run."""
        return [step for step in self._turn.new_steps if step["parent"]]

    @property
    def results(self) -> list[Step]:
        """What came of the calls that were last asked for, in their order."""
        ids = (self._turn.state.get("archetypes_outgoing") or {}).get("call_ids", [])
        found: dict[str, Step] = {}
        wanted = set(ids)
        for step in reversed(self._turn.state["steps"]):
            if len(found) == len(wanted):
                break
            if (call := step["call"]) and call["id"] in wanted and not step["parent"]:
                found.setdefault(call["id"], step)
        return [found.get(call_id) or self._given_result(call_id) for call_id in ids]

    @property
    def limits(self) -> Limits:
        """This agent's own."""
        return self._turn.setup.limits

    @property
    def model_calls_left(self) -> int:
        """Under this agent's limits, and those of every agent around it."""
        return self._turn.budget.left("model_calls")

    @property
    def tool_calls_left(self) -> int:
        """Likewise."""
        return self._turn.budget.left("tool_calls")

    def effect(self, tool: str) -> Effect:
        """Whether the tool is a `read`, a `write` or `irreversible`."""
        return effect_of(self.tools.get(tool))

    def as_shown(self, result: Step | ToolMessage) -> str:
        """A result as this node's last request held it. Middleware may have redacted it there.

        Take from this, and not from the step, whatever you will quote to a model or the user.
        """
        if isinstance(result, ToolMessage):
            return self._turn.shown_results.get(result.tool_call_id, text_of(result))
        call_id = result["call"]["id"] if result["call"] else ""
        return self._turn.shown_results.get(call_id, result["result"] or "")

    @property
    def question_as_shown(self) -> str:
        """The question as this node's last request held it. Quote a part of it only from this."""
        shown = self._turn.shown_question
        return self.question if shown is None else shown

    def validate(self, decision: type[D], data: Any) -> D:
        """Checks a decision that did not come from a model, or raises `Unusable`."""
        return typed.validate(decision, data, forms.context_for(self._turn, self.tools))

    # Asking

    async def ask(self, role: str, instruction: str = "", **fields: Any) -> Any:
        """Puts the thread to a role, and returns its reply, of the role's type.

        An unusable reply is asked for again, and then `NoUsableReply` is raised.
        Further keyword arguments are the fields of `Question`.
        """
        players = self._turn.setup.players
        if role not in players:
            raise InputError(f"unknown role {role!r}; the graph has {', '.join(players) or 'none'}")
        own, model, is_coached = players[role]
        defaults: dict[str, Any] = {"prompt": own.prompt or "", "reply": own.reply or str}
        fields["protocol"] = fields.get("protocol") or ("native" if calls_tools(model) else "json")
        question = Question(instruction=instruction, **defaults | fields)

        async def put(question: Question) -> Any:
            sees_part = question.results is not None or question.thread != "whole"
            if sees_part and (told := inner_agents.told_of(self._turn.earlier_writes)):
                question = question.but(instruction=f"{told}\n{question.instruction}".strip())
            reply = await ask(self._turn, role, forms.form_of(question, role, self._turn))
            if isinstance(reply, AIMessage) and question.reply is not str:
                typed_answers.keep(self._turn, reply)
            if question.reply is not str:
                return reply
            self._streamed = reply
            return str(reply.text)

        if is_coached and (coach := self._turn.setup.coaches.get(role)):
            return await coach(question, put, self._state, self)
        return await put(question)

    async def together(self, works: Iterable[Work[T]]) -> list[T]:
        """Awaits all at once, on the turn's one budget."""
        works = list(works)
        # That middleware counts a call only once it has ended, so parallel ones would overshoot.
        counted = any(isinstance(m, ModelCallLimitMiddleware) for m in self._turn.middleware)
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

    # Other agents

    def consult(
        self,
        agent: Runnable[Any, Any],
        messages: Sequence[Any] | None = None,
        *,
        streams: bool = False,
    ) -> Work[dict[str, Any]]:
        """Runs another agent on the thread, or on `messages`. Await it for that agent's result.

        It runs within this turn's limits, approval and trace, and cannot repeat a write of an
        earlier node. Its messages do not join the thread. The result always has a `status`.

        Args:
            streams: Shows its messages to the user as they come. Only for one that you will adopt.
        """
        number = next(self._agent_numbers)
        return inner_agents.consult(self._turn, agent, number, messages, streams)

    def adopt(self, out: dict[str, Any]) -> Finish:
        """Ends the turn with what `consult` gave: its new messages, its status and its report."""
        inner_agents.adopt(self._turn, out)
        return "finish"

    def keep_writes(self) -> None:
        """For agents that you do not adopt: adds the writes that they made to the thread."""
        inner_agents.keep_writes(self._turn)

    # Acting

    def note(
        self,
        thought: str | None = None,
        *,
        plan: list[str] | None = None,
        problem: Problem | None = None,
    ) -> None:
        """Puts what code has decided into the trace.

        Args:
            problem: For a person's refusal, or a write that went wrong. A cascade stops there.
        """
        self._turn.record(
            new_step(self._turn.node, "note", thought=thought, plan=plan, problem=problem)
        )

    def call(self, actions: Sequence[Action], thought: str = "") -> list[str]:
        """Asks for these calls, and returns their ids. Go on to a tools node, for `results`."""
        calls = [ToolCall(name=a.tool, args=a.args, id=new_call_id()) for a in actions]
        # Kept out of the content, which a chat window would show as the agent's words.
        self._say(AIMessage("", tool_calls=calls, response_metadata={"thought": thought}))
        return [str(call["id"]) for call in calls]

    def is_answer(self, reply: AIMessage) -> bool:
        """Whether an actor's reply would end the turn: it is words, or the `response_format`."""
        return not reply.tool_calls or bool(typed_answers.read(self._turn, reply)[1])

    def send(self, reply: AIMessage, *, held_back: Mapping[str, str] | None = None) -> bool:
        """Adds an actor's reply to the thread. True if it calls tools; else the turn is answered.

        A reason in its `response_metadata["unanswered"]` makes it `unanswered` instead.

        Args:
            held_back: Calls that must not run, by id, each with the result to give in its place.
        """
        turn = self._turn
        value, receipt = typed_answers.read(turn, reply)
        self._say(reply)
        if value is not None:
            turn.write({"structured_response": value})
        if receipt:
            turn.add_message(receipt)
        elif reply.tool_calls:
            for call in reply.tool_calls:
                if why := (held_back or {}).get(str(call["id"])):
                    batch.refuse(turn, turn.node, call, "held back", why)
            return True
        doubt = reply.response_metadata.get("unanswered")
        turn.write({"status": "unanswered" if doubt else "answered", "reason": doubt})
        return False

    def end(self, text: str, status: Status = "answered", reason: str | None = None) -> Finish:
        """Ends the turn with this message. If not `answered`, it also names the writes made."""
        # Streamed text keeps its message, or the stream would show it a second time.
        streamed = self._streamed if self._streamed and self._streamed.text == text else None
        if status != "answered":
            text = "\n".join([text, *self._changes_made()])
        self._say(streamed.model_copy(update={"content": text}) if streamed else AIMessage(text))
        self._turn.write({"status": status, "reason": reason})
        return "finish"

    def _changes_made(self) -> Iterator[str]:
        """A turn that ends with no answer may still have acted, and the user must know."""
        headings: dict[Problem | None, str] = {
            None: "Calls that may have changed something",
            "outcome unknown": "Calls whose outcome is unknown",
        }
        writes = self._turn.earlier_writes + self._turn.writes_among(self._turn.state["steps"])
        for problem, heading in headings.items():
            if names := [
                s["call"]["name"] for s in writes if s["call"] and s["problem"] == problem
            ]:
                yield f"{heading}: {', '.join(dict.fromkeys(names))}."

    def _given_result(self, call_id: str) -> Step:
        """One that `update_state` put in the thread, and that so has no step."""
        asked = (c for m in reversed(self._turn.messages) for c in getattr(m, "tool_calls", ()))
        made = (
            Call(id=call_id, name=c["name"], args=c["args"]) for c in asked if c["id"] == call_id
        )
        for message in reversed(self._turn.messages):
            if message.type == "tool" and message.tool_call_id == call_id:
                problem: Problem | None = "failed" if message.status == "error" else None
                call, text = next(made, None), str(message.text)
                return new_step("", "tool", call=call, result=text, problem=problem)
        return new_step("", "tool", result="The call gave no result.", problem="failed")

    def _say(self, message: AIMessage) -> None:
        message.name = self._turn.setup.name or message.name
        if message.id and message.id in [known.id for known in self._turn.messages]:
            message = message.model_copy(update={"id": None})
        self._turn.add_message(message)
        self._turn.outgoing = message
