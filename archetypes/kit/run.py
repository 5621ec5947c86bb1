"""What an archetype's node can do: ask a role, call tools, run an agent, end the turn."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import count
from typing import Any, Literal, TypeVar

from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from archetypes._engine.graph import endings, inner_agents
from archetypes._engine.model import forms, typed_answers
from archetypes._engine.model.call import ask_role
from archetypes._engine.tool import batch, open_calls
from archetypes._engine.turn.middleware import run_hooks
from archetypes._engine.turn.turn import Turn
from archetypes._types import shapes
from archetypes._types.decisions import Action, D
from archetypes._types.limits import Limits
from archetypes._types.results import text_of
from archetypes._types.roles import Question
from archetypes._types.scratch import Scratch
from archetypes._types.steps import (
    Call,
    Effect,
    Mismatch,
    Problem,
    Status,
    Step,
    new_call_id,
    new_step,
    without_words,
)
from archetypes._types.tools import effect_of
from archetypes.concurrency import Work, together
from archetypes.errors import InputError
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
        return batch.latest_results(self._turn)

    @property
    def mismatches(self) -> list[Mismatch]:
        """The writes of this turn that were found to have gone wrong, by any agent inside too."""
        return self._turn.mismatches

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

    def already_made(
        self, actions: Sequence[Action], *, starts_over: bool = False
    ) -> list[Step | None]:
        """For each write, the step of any agent because of which it would now be a repeat.

        It may not be `ok`: the call may have been rejected, or have an unknown outcome. Of equal
        actions, only as many have a step as were made.

        Args:
            starts_over: The job is being begun again, so later changes are no reason to repeat it.
        """
        calls = [Call(id="", name=action.tool, args=action.args) for action in actions]
        made = self._turn.repeats(calls).of_each(calls, starts_over)
        return [each.step if each else None for each in made]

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

    @property
    def tools_as_shown(self) -> list[str] | None:
        """The tools that middleware left in this node's last request, or None if it left all."""
        return self._turn.shown_tools

    def hold(self, key: Hashable, make: Callable[[], AbstractContextManager[T]]) -> T:
        """What cannot be stored, such as a process. It is closed when the turn ends or pauses."""
        invocation = self._turn.invocation
        if key not in invocation.held:
            invocation.held[key] = invocation.closing.enter_context(make())
        return invocation.held[key]

    def validate(self, decision: type[D], data: Any) -> D:
        """Checks a decision that did not come from a model, or raises `Unusable`."""
        return shapes.validate(decision, data, forms.context_for(self._turn, self.tools))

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
        if self._turn.mismatches:  # a notice cannot be added to a reply that has streamed
            fields["streams"] = False
        question = Question(instruction=instruction, **defaults | fields)

        async def put(question: Question) -> Any:
            sees_part = question.results is not None or question.thread != "whole"
            if sees_part and (told := self._turn.already_done(self.tools)):
                question = question.but(instruction=f"{told}\n{question.instruction}".strip())
            reply = await ask_role(self._turn, role, question)
            is_native = question.reply is AIMessage and question.protocol == "native"
            if question.streams and (is_native or question.reply is str):
                self._streamed = reply
            return str(reply.text) if question.reply is str else reply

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

        It runs within this turn's limits, approval and trace, and cannot repeat another
        agent's write. Its messages do not join the thread. The result always has a `status`.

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

    def call(
        self, actions: Sequence[Action], thought: str = "", *, are_new: bool = False
    ) -> list[str]:
        """Asks for these calls, and returns their ids. Go on to a tools node, for `results`.

        Args:
            are_new: You have left out those `already_made`, so none is refused as a repeat, and
                equal ones all run.
        """
        calls = [ToolCall(name=a.tool, args=a.args, id=new_call_id()) for a in actions]
        # Kept out of the content, which a chat window would show as the agent's words.
        notes: dict[str, Any] = {"thought": thought}
        notes |= {batch.ARE_NEW: True} if are_new else {}
        self._turn.say(AIMessage("", tool_calls=calls, response_metadata=notes))
        return [str(call["id"]) for call in calls]

    def is_answer(self, reply: AIMessage) -> bool:
        """Whether an actor's reply would end the turn: it is words, or the `response_format`."""
        return not reply.tool_calls or bool(typed_answers.read(self._turn, reply)[1])

    def send(
        self,
        reply: AIMessage,
        *,
        held_back: Mapping[str, str] | None = None,
        quietly: bool = False,
        keep_open: bool = False,
    ) -> bool:
        """Adds an actor's reply to the thread. True if it calls tools; else the turn is answered.

        A reason in its `response_metadata["unanswered"]` makes it `unanswered` instead.

        Args:
            held_back: Calls that must not run, by id, each with the result to give in its place.
            quietly: Any words beside its calls are for the trace and the actor, not for the user.
            keep_open: You will `answer` its calls yourself. The calls that you make meanwhile
                leave the thread once they have run, and stay in the trace.
        """
        turn = self._turn
        open_calls.close(turn)  # middleware may have answered them
        value, receipt = typed_answers.read(turn, reply)
        if reply.tool_calls:
            turn.say(without_words(reply) if quietly else reply)
        else:
            endings.say_last(turn, reply, is_streamed=reply is self._streamed)
        if value is not None:
            turn.write({"structured_response": value})
        if receipt:
            turn.add_message(receipt)
        elif reply.tool_calls:
            if keep_open and turn.outgoing:
                turn.write({"archetypes_open": turn.outgoing.id})
            for call in reply.tool_calls:
                if why := (held_back or {}).get(str(call["id"])):
                    batch.refuse(turn, turn.node, call, "held back", why)
            return True
        doubt = reply.response_metadata.get("unanswered")
        turn.write({"status": "unanswered" if doubt else "answered", "reason": doubt})
        return False

    @property
    def open_calls(self) -> list[ToolCall]:
        """Those of a reply sent with `keep_open` that have no result yet."""
        return open_calls.waiting(self._turn)

    def answer(self, call: ToolCall, text: str, *, failed: bool = False) -> None:
        """Gives one of `open_calls` its result."""
        open_calls.answer(self._turn, call, text, failed)

    def report(self, mismatch: Mismatch) -> None:
        """Tells of a write that went wrong, or of what has since become of it.

        It is in the result's `mismatches`, and its `text` in the last message, however the turn
        ends, here and in every agent around this one.
        """
        self._turn.report(mismatch)

    def end(self, text: str, status: Status = "answered", reason: str | None = None) -> Finish:
        """Ends the turn with this message. If not `answered`, it also names the writes made."""
        # Streamed text keeps its message, or the stream would show it a second time.
        streamed = self._streamed if self._streamed and self._streamed.text == text else None
        endings.end(self._turn, text, status, reason, streamed)
        return "finish"
