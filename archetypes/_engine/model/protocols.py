"""How an actor says "call this" or "here is the answer" when it does not use native tool calls.

"json" is a reply held to a schema. "text" is the Thought / Action / Observation lines of the ReAct
paper. Either is read into the message that native calls would have given.
"""

import re
from typing import Any

from langchain_core.messages import AIMessage, ToolCall
from pydantic import Field

from archetypes._types import shapes
from archetypes._types.decisions import Action, Answer, Brief, Decision
from archetypes._types.json_text import json_objects, to_json
from archetypes._types.signals import Unusable
from archetypes._types.steps import new_call_id, thought_of

TEXT_FORMAT = """\
To call a tool, write two lines:
Thought: <what you know, and what you need next>
Action: <tool name> <arguments as a JSON object>
Then stop, and you get an Observation. To reply to the user, write:
Thought: <why you can>
Answer: <the final answer>"""


class Calls(Decision):
    calls: list[Action] = Field(min_length=1)


class Move(Decision):
    thought: Brief = Field("", description="under 25 words: what you know, and what is missing")
    next: Answer | Calls

    def as_message(self) -> AIMessage:
        if isinstance(self.next, Answer):
            return AIMessage(self.next.answer)
        calls = [ToolCall(name=a.tool, args=a.args, id=new_call_id()) for a in self.next.calls]
        # Kept out of the content, which a chat window would show as the agent's words.
        return AIMessage("", tool_calls=calls, response_metadata={"thought": self.thought})


def read_move(protocol: str, reply: AIMessage, context: dict[str, Any]) -> Move:
    if protocol == "text":
        return shapes.validate(Move, parse_text(reply.text).model_dump(), context)
    return shapes.read_decision(Move, reply, context)


def as_move(message: AIMessage) -> str:
    """Shows the model its earlier moves in the form that it must write the next one in."""
    calls = [{"tool": call["name"], "args": call["args"]} for call in message.tool_calls]
    return to_json({"thought": thought_of(message), "next": {"calls": calls}})


def parse_text(text: str) -> Move:
    # A server that ignores `stop` lets the model go on to invent its own observation.
    text = re.split(r"^\W*Observation\W*:", text, flags=re.MULTILINE)[0]
    thought, *parts = re.split(r"(?m)^\W*(Action|(?:Final )?Answer)\W*?:\**", text)
    thought = thought.strip().removeprefix("Thought:").strip()
    calls: list[Action] = []
    for label, body in zip(parts[::2], parts[1::2], strict=True):
        if label != "Action":
            if calls or not body.strip():
                break
            return Move(thought=thought, next=Answer(answer=body))
        name, arguments = re.findall(r"\W*([\w.-]*)(.*)", body, re.DOTALL)[0]
        objects = json_objects(arguments)
        if not objects and arguments.strip("()` \n"):
            raise Unusable(f"write the arguments of {name} as one JSON object")
        calls.append(Action(tool=name, args=objects[0] if objects else {}))
    if not calls:
        raise Unusable('it has no line that starts with "Action:" or "Answer:"')
    return Move(thought=thought, next=Calls(calls=calls))
