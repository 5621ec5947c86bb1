"""Mistral's chat completions: OpenAI's form, with stricter rules for the history."""

import re
from itertools import pairwise

from tests.support.server import history_fault
from tests.support.vendors.openai import ChatCompletions
from tests.support.vendors.vendor import KEY, as_json, blocks_in

MAY_FOLLOW = {
    "system": {"system", "user", "assistant"},
    "user": {"system", "user", "assistant"},
    "assistant": {"user", "assistant", "tool"},
    "tool": {"assistant", "tool"},
}


class Mistral(ChatCompletions):
    OVERFLOW = 400, "Prompt is too large for model with 262144 maximum context length"
    THROTTLE = 429, "Requests rate limit exceeded"

    def model(self, name="mistral-large-latest", **settings):
        from langchain_mistralai import ChatMistralAI

        return ChatMistralAI(model=name, base_url=self.url, api_key=KEY, **settings)

    def error(self, status, message):
        return as_json({"object": "error", "message": message}, status)

    def broken_rules(self, request):
        messages = request["messages"]
        yield from filter(None, [history_fault(messages)])
        for before, role in pairwise(message["role"] for message in messages):
            if role not in MAY_FOLLOW[before]:
                yield f"Unexpected role '{role}' after role '{before}'"
        if messages[-1]["role"] not in ("user", "tool"):
            yield "Expected last role User or Tool for serving but got assistant"
        for message in messages:
            if not re.fullmatch("[a-zA-Z0-9]{9}", message.get("tool_call_id", "123456789")):
                yield "Tool call id must be a-z, A-Z, 0-9, with a length of 9."
            for block in blocks_in(message["content"]):
                if block["type"] not in ("text", "image_url"):
                    yield f"Input tag '{block['type']}' does not match any of the expected tags"

    def as_openai(self, request):
        choice = request.get("tool_choice")
        forced = choice["function"]["name"] if isinstance(choice, dict) else None
        return super().as_openai(request) | {"forced": forced}

    def counts_streams(self, request):
        return True
