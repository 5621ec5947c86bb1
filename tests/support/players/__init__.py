"""A model that plays any role: it makes one given call, and then answers.

It knows a role by its reply type, and never by a prompt's wording. Each archetype's file here has
`PLAYS`, which gives a reply of each type for a `Scene`.
"""

import json
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules

from archetypes._engine.model.protocols import TEXT_FORMAT
from archetypes._types.shapes import ask_for
from tests.support.players.code_act import as_code, offers_code
from tests.support.server import Reply, call

FACT = "The capital of Zorn is Velm."


@dataclass
class Scene:
    messages: list
    action: dict
    answer: str

    @property
    def results(self):
        """What tools have given since the last answer, whether as tool messages or as text."""
        found = []
        for message in self.messages:
            text = str(message.get("content") or "")
            if message["role"] == "tool":
                found.append(text)
            elif message["role"] == "user":
                found += text.split("Observation: ")[1:]
            elif message["role"] == "assistant" and self.answer in text[: len(self.answer) + 1]:
                found = []
        return found

    @property
    def acted(self):
        return bool(self.results)

    @property
    def failed(self):
        return self.acted and self.results[-1].startswith(("Error", "Not run", "User rejected"))

    @property
    def done(self):
        return {"answer": self.answer}


def _plays():
    for module in iter_modules(__path__):
        yield from import_module(f"{__name__}.{module.name}").PLAYS.items()


def reply_type(request):
    """The `Decision` that a request asks for, or None."""
    text = "\n".join(str(message.get("content")) for message in request["messages"]) + "\n"
    return next((kind for kind, _ in _plays() if f"{ask_for(kind)}\n" in text), None)


def brain(tool_name="lookup", args=None, answer="Velm"):
    wanted = {"tool": tool_name, "args": {"topic": "Zorn"} if args is None else args}

    def reply(request):
        sent = json.dumps(request)
        action = as_code(wanted) if offers_code(request) else wanted
        scene = Scene(request["messages"], action, answer)
        if kind := reply_type(request):
            return dict(_plays())[kind](scene)
        if "follows this schema" in sent:
            return json.dumps({"city": answer})
        if request.get("tools") and not scene.acted:
            return Reply(calls=[call(action["tool"], action["args"])])
        if TEXT_FORMAT in str(scene.messages[0]["content"]):
            move = f"Action: {action['tool']} {json.dumps(action['args'])}"
            return f"Answer: {answer}" if scene.acted else move
        return answer

    return reply
