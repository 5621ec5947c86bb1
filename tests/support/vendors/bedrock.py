"""Amazon Bedrock's Converse API."""

import json
import struct
from itertools import pairwise
from zlib import crc32

from tests.support.server import Raw
from tests.support.vendors.vendor import (
    KEY,
    REFUSED,
    TOKENS_IN,
    TOKENS_OUT,
    Vendor,
    as_json,
    calls_in,
    halves,
    is_object,
    text_in,
)

ENDINGS = {"length": "max_tokens", "refusal": "guardrail_intervened"}
ERRORS = {400: "ValidationException", 403: "AccessDeniedException", 429: "ThrottlingException"}
MIXED_TURN = "Conversation blocks and tool result blocks cannot be provided in the same turn."
USAGE = {"inputTokens": TOKENS_IN, "outputTokens": TOKENS_OUT}


def blocks(message, kind):
    return [block[kind] for block in message["content"] if kind in block]


def as_stream(events):
    """AWS's binary event stream. An event whose name ends in "Exception" is an error."""
    body = b""
    for name, event in events:
        kind = "exception" if name.endswith("Exception") else "event"
        head = b"".join(
            bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for key, value in {":message-type": kind, f":{kind}-type": name}.items()
        )
        payload = json.dumps(event).encode()
        frame = struct.pack(">II", len(head) + len(payload) + 16, len(head))
        frame += struct.pack(">I", crc32(frame)) + head + payload
        body += frame + struct.pack(">I", crc32(frame))
    return Raw(200, body, {"content-type": "application/vnd.amazon.eventstream"})


class Bedrock(Vendor):
    OVERFLOW = 400, "Input is too long for requested model."
    THROTTLE = 429, "Too many tokens, please wait before trying again."

    def model(self, name="us.anthropic.claude-sonnet-4-6", **settings):
        from langchain_aws import ChatBedrockConverse

        # With all of these given, boto3 looks for no credentials and no region anywhere else.
        where = {"region_name": "us-east-1", "endpoint_url": self.origin}
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": KEY}
        return ChatBedrockConverse(model=name, **where | keys | settings)

    def error(self, status, message):
        kind = {"x-amzn-errortype": ERRORS.get(status, "InternalServerException")}
        return as_json({"message": message}, status, **kind)

    def broken_rules(self, request):
        messages, config = request["messages"], request.get("toolConfig", {})
        if messages[0]["role"] != "user":
            yield "A conversation must start with a user message."
        if messages[-1]["role"] != "user":
            yield "This model does not support assistant message prefill."
        for before, message in pairwise(messages):
            if before["role"] == message["role"]:
                yield "A conversation must alternate between user and assistant roles."
            calls, results = blocks(before, "toolUse"), blocks(message, "toolResult")
            if {c["toolUseId"] for c in calls} != {r["toolUseId"] for r in results}:
                yield "Expected toolResult blocks for each toolUse id."
            if calls and not config:
                yield "The toolConfig field must be defined when using toolUse and toolResult."
            if results and blocks(message, "text") and "anthropic" not in request["path"]:
                yield MIXED_TURN
        if any(not text.strip() for message in messages for text in blocks(message, "text")):
            yield "The text field in the ContentBlock object is blank."
        specs = [tool["toolSpec"] for tool in config.get("tools", ()) if "toolSpec" in tool]
        if not all(is_object(spec["inputSchema"]["json"]) for spec in specs):
            yield "The value at toolConfig.tools.0.toolSpec.inputSchema.json.type must be object."
        is_forced = config.get("toolChoice", {}).keys() & {"any", "tool"}
        if is_forced and ("llama" in request["path"] or "opus-5-5" in request["path"]):
            yield "This model doesn't support the toolConfig.toolChoice.any field."

    def as_openai(self, request):
        messages = [{"role": "system", "content": text_in(request.get("system"))}]
        for message in request["messages"]:
            for result in blocks(message, "toolResult"):
                messages.append({"role": "tool", "content": text_in(result["content"])})
            messages.append({"role": message["role"], "content": text_in(message["content"])})
        config = request.get("toolConfig", {})
        is_forced = config.get("toolChoice", {}).keys() & {"any", "tool"}
        forced = config["tools"][0]["toolSpec"]["name"] if is_forced else None
        return {"messages": messages, "tools": config.get("tools"), "forced": forced}

    def render(self, reply, request):
        text = REFUSED if reply.finish == "refusal" else reply.content
        content = [{"text": text}] if text else []
        content += [
            {"toolUse": {"toolUseId": f"tooluse_{id}", "name": name, "input": args}}
            for id, name, args in calls_in(reply)
        ]
        end = {"stopReason": ENDINGS.get(reply.finish, "tool_use" if reply.calls else "end_turn")}
        counts = {"usage": USAGE | {"totalTokens": TOKENS_IN + TOKENS_OUT}}
        if request["path"].endswith("stream"):
            return as_stream([*_events(content), ("messageStop", end), ("metadata", counts)])
        message = {"role": "assistant", "content": content}
        return as_json({"output": {"message": message}} | end | counts)


def _events(content):
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(content):
        at = {"contentBlockIndex": index}
        if use := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
            yield "contentBlockStart", at | {"start": start}
            deltas = [{"toolUse": {"input": piece}} for piece in halves(json.dumps(use["input"]))]
        else:
            deltas = [{"text": piece} for piece in halves(block["text"])]
        yield from (("contentBlockDelta", at | {"delta": delta}) for delta in deltas)
        yield "contentBlockStop", at
