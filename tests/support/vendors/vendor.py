"""What the vendors' servers share."""

import json
from uuid import uuid4

from tests.support.server import Raw, Reply, Server, call

KEY = "not-a-real-key"
REFUSED = "I cannot help with that."
TOKENS_IN, TOKENS_OUT = 100, 10


class Vendor(Server):
    """A subclass gives `model`, `broken_rules`, `as_openai`, `render` and `error`."""

    # How the vendor words these two, with the status.
    OVERFLOW: tuple[int, str]
    THROTTLE: tuple[int, str]

    @property
    def origin(self):
        return self.url.removesuffix("/v1")

    def receive(self, path, request):
        return self.respond(request | {"path": path})

    def respond(self, request):
        self.requests.append(request)
        if fault := next(self.broken_rules(request), None):
            self.faults.append(fault)
            return self.error(400, fault)
        plain = self.as_openai(request)
        reply = self.next_reply(plain)
        if not isinstance(reply, Reply):
            return reply
        if (name := plain.get("forced")) and (reply.content or "").startswith("{"):
            reply = Reply(calls=[call(name, reply.content)], finish=reply.finish)
        return self.render(reply, request)


def calls_in(reply):
    """Each call's new id, name and arguments."""
    functions = (made["function"] for made in reply.calls)
    return [(uuid4().hex[:9], f["name"], json.loads(f["arguments"])) for f in functions]


def blocks_in(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_in(content):
    return "\n".join(block["text"] for block in blocks_in(content) if "text" in block)


def as_json(body, status=200, **headers):
    return Raw(status, json.dumps(body), {"retry-after": "0.001"} | headers)


def as_events(events, named=False):
    lines = (
        (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
    return Raw(200, "".join(lines), {"content-type": "text/event-stream"})


def halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def is_object(schema):
    return schema.get("type") == "object" and not schema.keys() & {"anyOf", "oneOf", "allOf"}
