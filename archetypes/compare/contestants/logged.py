"""`logged`: the model that gives a log's replies, and the contestant that is the logged agent."""

import json
from collections.abc import Sequence
from typing import Any, ClassVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolCall
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableLambda

from archetypes.compare.common.tasks import LoggedTurn
from archetypes.compare.contestants.thread import Reply, Thread
from archetypes.compare.logs.messages import for_langchain
from archetypes.compare.logs.replay import Replay, playing
from archetypes.errors import InputError
from archetypes.kit import Stop

LOGGED = "logged"
_CHARS_A_TOKEN = 4


class LoggedModel(BaseChatModel):
    """Gives the replies of the turn that is being replayed, in order, whatever it is asked."""

    answer_by_recording: ClassVar[None] = None  # it is one already, so no recording takes it over
    model_name: str = LOGGED

    @property
    def _llm_type(self) -> str:
        return LOGGED

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Any:
        return self

    def _generate(self, messages: Any, stop: Any = None, *args: Any, **kwargs: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=_next_reply(_replay()))])


def _replay() -> Replay:
    if (replay := playing.get()) is None:
        raise InputError("`logged` gives the replies of a log, and this task is from none")
    return replay


def _replies(turn: LoggedTurn) -> list[int]:
    return [n for n in range(turn.start, turn.end) if turn.messages[n]["role"] == "assistant"]


def _next_reply(replay: Replay) -> AIMessage:
    turn, given = replay.turn, replay.replies_given
    places = _replies(turn)
    for call in turn.messages[places[given - 1]].get("tool_calls", ()) if given else ():
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        if name in replay.tools.keys() - turn.reads and not replay.has_made(name, arguments):
            raise Stop(f"{name} was held back, and the log does not say what would follow")
    if given == len(places):
        raise Stop("the log has no further reply")
    replay.replies_given += 1
    logged = turn.messages[places[given]]
    [reply] = for_langchain([logged])
    assert isinstance(reply, AIMessage)
    reply.usage_metadata = logged.get("usage") or _estimate(turn, places[given])
    tokens = "counted" if "usage" in logged else "estimated"
    reply.response_metadata = {LOGGED: tokens, "model_name": logged.get("model", LOGGED)}
    return reply


def _estimate(turn: LoggedTurn, place: int) -> Any:
    def size(message: dict[str, Any]) -> int:
        calls = (call["function"] for call in message.get("tool_calls", ()))
        return len(message["content"]) + sum(len(c["name"] + c["arguments"]) for c in calls)

    read = sum(map(size, turn.messages[:place])) + len(json.dumps(turn.tools, ensure_ascii=False))
    sent, written = (chars // _CHARS_A_TOKEN + 1 for chars in (read, size(turn.messages[place])))
    return {"input_tokens": sent, "output_tokens": written, "total_tokens": sent + written}


def ask_logged(thread: Thread, message: str) -> Reply:
    """Makes each logged call, so that it is traced, priced and scored as any other run is."""
    replay, tracer = _replay(), thread.begin_turn(enforces=False)

    def play(_: Any) -> str:
        for _place in _replies(replay.turn):
            reply = LoggedModel().invoke(message)
            for call in reply.tool_calls:
                if tool := replay.tools.get(call["name"]):
                    tool.invoke(ToolCall(**call))
        return "" if reply.tool_calls else reply.text

    answer = thread.send(RunnableLambda(play), message)
    return Reply(answer, "answered", None, tracer.steps, tracer.usage)
