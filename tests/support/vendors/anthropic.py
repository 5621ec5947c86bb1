"""Anthropic's Messages API, with signed thinking and the prompt cache."""

import json
from hashlib import sha256
from itertools import pairwise
from uuid import uuid4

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

# These always think, bind that to all that came before it, and cannot be made to call a tool.
THINKERS = ("claude-opus-5-5", "claude-fable-5-1", "claude-sonnet-5-6")
UNBOUND = (
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation. "
    'Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
)
ENDINGS = {"length": "max_tokens", "refusal": "refusal", "pause": "pause_turn"}
ENDINGS["full"] = "model_context_window_exceeded"
LOOKBACK_BLOCKS, LEAST_CACHED_TOKENS = 20, 1024


def prompt_of(request):
    """Every block in the order in which the model reads it, each with where it stands."""
    return [
        *(("tools", tool) for tool in request.get("tools", ())),
        *(("system", block) for block in blocks_in(request.get("system"))),
        *((m["role"], block) for m in request["messages"] for block in blocks_in(m["content"])),
    ]


def written_out(place, block):
    """Marks for the cache are no part of the content, and a string equals one block of text."""
    kept = {key: value for key, value in block.items() if key != "cache_control"}
    if block.get("type") == "tool_result":
        kept["content"] = blocks_in(block["content"])
    return json.dumps([place, kept], sort_keys=True, ensure_ascii=False)


def signature(prompt):
    said = (written_out(*each) for each in prompt if each[1].get("type") != "thinking")
    return sha256("".join(said).encode()).hexdigest()


def breakpoints(request):
    prompt = prompt_of(request)
    marked = {n for n, (_, block) in enumerate(prompt) if "cache_control" in block}
    return marked | {len(prompt) - 1} if "cache_control" in request else marked


class Anthropic(Vendor):
    OVERFLOW = 400, "prompt is too long: 210000 tokens > 200000 maximum"
    THROTTLE = 429, "This request would exceed your rate limit of input tokens per minute."

    def __init__(self):
        super().__init__()
        self.cache = set()

    def model(self, name="claude-sonnet-4-6", **settings):
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(model=name, base_url=self.origin, api_key=KEY, **settings)

    def error(self, status, message):
        return as_json({"type": "error", "error": {"type": "error", "message": message}}, status)

    def broken_rules(self, request):
        turns = [blocks_in(message["content"]) for message in request["messages"]]
        for turn, following in pairwise([*turns, []]):
            asked = [block["id"] for block in turn if block["type"] == "tool_use"]
            if set(asked) != {block.get("tool_use_id") for block in following[: len(asked)]}:
                yield "`tool_use` ids were found without `tool_result` blocks immediately after"
            if not turn or any(block.get("text") == "" for block in turn):
                yield "text content blocks must be non-empty"
        if request["messages"][-1]["role"] != "user" and turns[-1][-1]["type"] != "server_tool_use":
            yield "This model does not support assistant message prefill."
        schemas = [t["input_schema"] for t in request.get("tools", ()) if "input_schema" in t]
        if not all(map(is_object, schemas)):
            yield "input_schema does not support oneOf, allOf, or anyOf at the top level"
        if self.thinks(request) and request.get("tool_choice", {}).get("type") in ("any", "tool"):
            yield 'tool_choice: type "tool" and "any" are not supported for this model.'
        if len(breakpoints(request)) > 4:
            yield "A maximum of 4 blocks with cache_control may be provided."
        prompt = prompt_of(request)
        for n, (_, block) in enumerate(prompt if request["model"] in THINKERS else ()):
            if block.get("type") == "thinking" and block["signature"] != signature(prompt[:n]):
                yield UNBOUND

    def thinks(self, request):
        return request["model"] in THINKERS or "thinking" in request

    def as_openai(self, request):
        messages = [
            {"role": "tool", "content": text_in(block["content"])}
            if block["type"] == "tool_result"
            else {"role": role, "content": block.get("text")}
            for role, block in prompt_of(request)
            if role != "tools"
        ]
        forced = request.get("tool_choice", {}).get("name")
        return {"messages": messages, "tools": request.get("tools"), "forced": forced}

    def input_usage(self, request):
        """Only a prefix that ends at a mark is stored. A mark looks back a few blocks for one."""
        if not (marks := breakpoints(request)):
            return {"input_tokens": TOKENS_IN}
        digest, prefixes, tokens = sha256(request["model"].encode()), [], [0]
        for place, block in prompt_of(request):
            text = written_out(place, block)
            choice = "" if place in ("tools", "system") else request.get("tool_choice")
            digest.update(f"{choice}{text}".encode())
            prefixes.append(digest.hexdigest())
            tokens.append(tokens[-1] + len(text) // 4)
        near = (n for mark in marks for n in range(max(0, mark - LOOKBACK_BLOCKS + 1), mark + 1))
        read = max((tokens[n + 1] for n in near if prefixes[n] in self.cache), default=0)
        stored = [n for n in marks if tokens[n + 1] >= LEAST_CACHED_TOKENS]
        self.cache.update(prefixes[n] for n in stored)
        written = max([read, *(tokens[n + 1] for n in stored)]) - read
        return {
            "input_tokens": tokens[-1] - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }

    def render(self, reply, request):
        thought = {"type": "thinking", "thinking": "", "signature": signature(prompt_of(request))}
        content = [thought] if self.thinks(request) else []
        content += [{"type": "text", "text": reply.content}] if reply.content else []
        kind = "server_tool_use" if reply.finish == "pause" else "tool_use"
        content += [
            {"type": kind, "id": f"toolu_{id}", "name": name, "input": args}
            for id, name, args in calls_in(reply)
        ]
        end = {"stop_reason": ENDINGS.get(reply.finish, "tool_use" if reply.calls else "end_turn")}
        if reply.finish == "refusal":
            end["stop_details"] = {"type": "refusal", "category": "cyber", "explanation": REFUSED}
        usage = self.input_usage(request) | {"output_tokens": TOKENS_OUT}
        start = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant"}
        start |= {"model": request["model"], "usage": usage}
        if request.get("stream"):
            return as_events(_events(start, content, end), named=True)
        return as_json(start | end | {"content": content})


def _events(start, content, end):
    yield {"type": "message_start", "message": start | {"content": []}}
    for index, block in enumerate(content):
        if "input" in block:
            blank, pieces = {"input": {}}, halves(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        else:
            field = "text" if "text" in block else "signature"
            blank, pieces = {field: ""}, halves(block[field]) if "text" in block else [block[field]]
            deltas = [{"type": f"{field}_delta", field: piece} for piece in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": end, "usage": start["usage"]}
    yield {"type": "message_stop"}
