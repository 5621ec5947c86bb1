"""Gives a baseline the help with an answer's form that the archetypes get from the same model.

On a model with no native tool calls, an archetype's answer is a field of a reply held to a schema.
That keeps a small model brief, and without it a baseline would lose marks for its sentences.
"""

from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage

from archetypes._types.shapes import ask_for, held_to, json_schema
from archetypes.kit import Answer, json_objects
from archetypes.models.clients import is_other_server

_FORMAT = held_to(json_schema(Answer, ()))


def answers_in_json(model: BaseChatModel) -> bool:
    profile = model.profile or {}
    constrains = is_other_server(model) and bool(profile.get("structured_output"))
    return constrains and profile.get("tool_calling") is False


class AnswerInJson(AgentMiddleware[Any, Any, Any]):
    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        return _unwrapped(handler(_held_to_json(request)))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Any) -> ModelResponse:
        return _unwrapped(await handler(_held_to_json(request)))


def _held_to_json(request: ModelRequest[Any]) -> ModelRequest[Any]:
    *earlier, question = request.messages
    asked = HumanMessage(f"{question.text}\n\n{ask_for(Answer)}")
    # As a setting of its own, the format would make the client raise on a reply cut short.
    body = {**(getattr(request.model, "extra_body", None) or {}), "response_format": _FORMAT}
    settings = request.model_settings | {"extra_body": body}
    return request.override(messages=[*earlier, asked], model_settings=settings)


def _unwrapped(response: ModelResponse) -> ModelResponse:
    reply = response.result[-1]
    for found in json_objects(reply.text)[:1]:
        if isinstance(answer := found.get("answer"), str):
            reply.content = answer
    return response
