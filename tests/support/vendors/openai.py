"""OpenAI's Chat Completions and Responses APIs."""

import json
from uuid import uuid4

from langchain_openai import ChatOpenAI

from tests.support.server import USAGE, history_fault
from tests.support.vendors.vendor import (
    KEY,
    REFUSED,
    TOKENS_IN,
    TOKENS_OUT,
    Vendor,
    as_events,
    as_json,
    blocks_in,
    calls_in,
    halves,
    is_object,
    text_in,
)

USE_RESPONSES = (
    "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


def is_strict(schema):
    """Every object lists all its fields as required, and takes no others."""
    if isinstance(schema, list):
        return all(map(is_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return is_strict(list(schema.values()))


def schema_faults(schema, strict):
    if not is_object(schema):
        yield "Invalid schema for response_format: schema must be of type 'object'."
    if strict and not is_strict(schema):
        yield "Invalid schema: 'required' must include every key in properties."


class ChatCompletions(Vendor):
    OVERFLOW = 400, "This model's maximum context length is 128000 tokens."
    THROTTLE = 429, "Rate limit reached on tokens per min (TPM)."

    def model(self, name="gpt-4o", **settings):
        return ChatOpenAI(model=name, base_url=self.url, api_key=KEY, **settings)

    def error(self, status, message):
        return as_json({"error": {"message": message}}, status)

    def broken_rules(self, request):
        yield from filter(None, [history_fault(request["messages"])])
        reasons = (
            request["model"].startswith("gpt-5.6") and request.get("reasoning_effort") != "none"
        )
        if reasons and request.get("tools"):
            yield USE_RESPONSES
        for message in request["messages"]:
            if message.get("content") == [] or str in map(type, blocks_in(message.get("content"))):
                yield "Invalid type for 'content': expected an array of objects."
            kinds = {block["type"] for block in blocks_in(message.get("content"))}
            if message["role"] != "user" and kinds - {"text"}:
                yield "Image URLs are only allowed for messages with role 'user'."
        if held := request.get("response_format", {}).get("json_schema"):
            yield from schema_faults(held["schema"], held.get("strict"))

    def as_openai(self, request):
        messages = [m | {"content": text_in(m.get("content"))} for m in request["messages"]]
        return {"messages": messages, "tools": request.get("tools")}

    def ending(self, reply):
        return {"length": "length"}.get(reply.finish, "tool_calls" if reply.calls else "stop")

    def render(self, reply, request):
        calls = [
            {"index": n, "id": id, "type": "function"}
            | {"function": {"name": name, "arguments": json.dumps(args)}}
            for n, (id, name, args) in enumerate(calls_in(reply))
        ]
        message = {"role": "assistant", "tool_calls": calls or None}
        message |= {"refusal": REFUSED} if reply.finish == "refusal" else {}
        body, ending = {"id": uuid4().hex, "model": request["model"]}, self.ending(reply)
        if not request.get("stream"):
            choice = {"message": message | {"content": reply.content}, "finish_reason": ending}
            return as_json(body | {"choices": [choice | {"index": 0}], "usage": USAGE})
        deltas = [message, *({"content": piece} for piece in halves(reply.content or ""))]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        last = {"choices": [{"index": 0, "delta": {}, "finish_reason": ending}]}
        chunks.append(last | {"usage": USAGE} if self.counts_streams(request) else last)
        return as_events(body | chunk for chunk in chunks)

    def counts_streams(self, request):
        return "stream_options" in request


class Responses(ChatCompletions):
    """It is a reasoning model, whose calls are valid only beside the reasoning that led to them."""

    OVERFLOW = 400, "Your input exceeds the context window of this model."

    def model(self, name="gpt-5", **settings):
        return super().model(name, use_responses_api=True, **settings)

    def broken_rules(self, request):
        for unknown in request.keys() & {"max_tokens", "stop", "stream_options", "messages"}:
            yield f"Unknown parameter: '{unknown}'."
        items = request["input"]
        calls, results = (
            [item["call_id"] for item in items if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        if sorted(calls) != sorted(results):
            yield "No tool output found for function call."
        ids = {item.get("id") or "" for item in items}
        for id in ids:
            if id.startswith(("fc_", "msg_")) and f"rs_{id.split('_')[1]}" not in ids:
                yield f"Item '{id}' was provided without its required 'reasoning' item."
        # Here a missing `strict` counts as true.
        if (held := request.get("text", {}).get("format", {})).get("schema"):
            yield from schema_faults(held["schema"], held.get("strict", True))
        for tool in request.get("tools", ()):
            if tool["type"] == "function":
                yield from schema_faults(tool["parameters"], tool.get("strict", True))

    def as_openai(self, request):
        messages = [
            {"role": "tool", "content": text_in(item["output"])}
            if "output" in item
            else {"role": item["role"], "content": text_in(item["content"])}
            for item in request["input"]
            if "output" in item or "role" in item
        ]
        return {"messages": messages, "tools": request.get("tools")}

    def render(self, reply, request):
        turn = uuid4().hex
        items = [{"type": "reasoning", "id": f"rs_{turn}", "summary": []}]
        part = {"type": "output_text", "text": reply.content, "annotations": []}
        part = {"type": "refusal", "refusal": REFUSED} if reply.finish == "refusal" else part
        if reply.content or reply.finish == "refusal":
            said = {"type": "message", "id": f"msg_{turn}", "role": "assistant"}
            items.append(said | {"status": "completed", "content": [part]})
        items += [
            {"type": "function_call", "id": f"fc_{turn}_{id}", "call_id": f"call_{id}"}
            | {"name": name, "arguments": json.dumps(args), "status": "completed"}
            for id, name, args in calls_in(reply)
        ]
        is_cut = reply.finish == "length"
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        body = {"id": f"resp_{turn}", "object": "response", "created_at": 1, "output": items} | {
            "model": request["model"],
            "status": "incomplete" if is_cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "usage": usage | {"total_tokens": TOKENS_IN + TOKENS_OUT},
        }
        return as_events(_events(body), named=True) if request.get("stream") else as_json(body)


class BothApis(ChatCompletions):
    """One address for the two, as OpenAI has."""

    def _api(self, request):
        return Responses if request["path"].endswith("responses") else ChatCompletions

    def broken_rules(self, request):
        return self._api(request).broken_rules(self, request)

    def as_openai(self, request):
        return self._api(request).as_openai(self, request)

    def render(self, reply, request):
        return self._api(request).render(self, reply, request)


def _events(body):
    yield {"type": "response.created", "response": body | {"output": [], "status": "in_progress"}}
    for n, item in enumerate(body["output"]):
        at = {"output_index": n, "item_id": item["id"], "content_index": 0}
        blank = {key: type(item[key])() for key in item.keys() & {"content", "arguments"}}
        yield {"type": "response.output_item.added", "item": item | blank} | at
        for piece in halves(item.get("arguments", "")):
            yield {"type": "response.function_call_arguments.delta", "delta": piece} | at
        for part in item.get("content", ()):
            for piece in halves(part.get("text") or part["refusal"]):
                yield {"type": f"response.{part['type']}.delta", "delta": piece} | at
            yield part | {"type": f"response.{part['type']}.done"} | at
        yield {"type": "response.output_item.done", "item": item} | at
    yield {"type": f"response.{body['status']}", "response": body}
