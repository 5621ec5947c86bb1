"""An OpenAI-compatible server on loopback, as strict about the history as OpenAI's own."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from langchain_openai import ChatOpenAI

KEY = "sk-test-0123456789abcdef"
_ids = count(1)


@dataclass
class Reply:
    content: str | None = None
    calls: list = field(default_factory=list)
    finish: str | None = "auto"  # None ends a stream with no finish reason
    usage: bool = True


@dataclass
class Raw:
    """Any HTTP response. Status 0 drops the connection."""

    status: int
    body: str = ""
    headers: dict = field(default_factory=dict)


def refusal(message, status=400):
    return Raw(status, json.dumps({"error": {"message": message}}), {"retry-after-ms": "1"})


def call(name, arguments, id="auto"):
    """`arguments` goes on the wire as it is, if it is a string."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call_id = f"call_{next(_ids)}" if id == "auto" else id
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def history_fault(messages):
    waiting, seen = set(), set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "a tool message answers no call"
            waiting.remove(message["tool_call_id"])
            continue
        if waiting:
            return "a call has no result"
        if not message.get("content") and not message.get("tool_calls"):
            return "a message is empty"
        for made in message.get("tool_calls") or ():
            if not made["id"] or made["id"] in seen:
                return "a call id is missing or reused"
            try:
                dict(json.loads(made["function"]["arguments"]))
            except ValueError:
                return "arguments are not a JSON object"
            waiting.add(made["id"])
            seen.add(made["id"])
    return "a call has no result" if waiting else None


class Server(ThreadingHTTPServer):
    """Answers with `script` first, then with `brain`. Either may hold functions of the request."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.brain = [], None
        self.requests, self.faults = [], []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def model(self, **settings):
        return ChatOpenAI(model="test", base_url=self.url, api_key=KEY, **settings)

    @property
    def sent(self):
        return json.dumps(self.requests, ensure_ascii=False)

    def hang(self, request):
        self.closing.wait(60)
        return Raw(0)

    def receive(self, path, request):
        return self.respond(request)

    def respond(self, request):
        self.requests.append(request)
        if fault := history_fault(request["messages"]):
            self.faults.append(fault)
            return refusal(fault)
        reply = self.next_reply(request)
        if isinstance(reply, Reply):
            return _streamed(reply, request) if request.get("stream") else _whole(reply)
        return reply

    def next_reply(self, request):
        reply = self.script.pop(0) if self.script else self.brain
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, dict):
            return Reply(json.dumps(reply, ensure_ascii=False))
        return (
            Reply(reply) if isinstance(reply, str) else reply or refusal("the script ran out", 404)
        )

    def handle_error(self, request, client_address):
        """A client that gave up is no news."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = self.server.receive(self.path, request)
        if reply.status:
            body = reply.body if isinstance(reply.body, bytes) else reply.body.encode()
            self.send_response(reply.status)
            headers = {"content-type": "application/json", "content-length": len(body)}
            for name, value in (headers | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args):
        pass


USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


def _finish(reply):
    return reply.finish if reply.finish != "auto" else "tool_calls" if reply.calls else "stop"


def _envelope(kind, choices, **more):
    return json.dumps({"id": "r", "object": kind, "model": "test", "choices": choices, **more})


def _whole(reply):
    message = {"role": "assistant", "content": reply.content, "tool_calls": reply.calls or None}
    choice = {"index": 0, "message": message, "finish_reason": _finish(reply)}
    return Raw(200, _envelope("chat.completion", [choice], usage=USAGE if reply.usage else None))


def _streamed(reply, request):
    text = reply.content or ""
    deltas = [
        {"role": "assistant"},
        *({"content": text[i : i + 3]} for i in range(0, len(text), 3)),
    ]
    for index, made in enumerate(reply.calls):
        name, arguments = made["function"]["name"], made["function"]["arguments"]
        pieces = [arguments[:4], arguments[4:]] if isinstance(arguments, str) else [arguments]
        deltas.append({"tool_calls": [{**made, "index": index, "function": {"name": name}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in pieces]
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    if reply.finish:
        choices.append({"index": 0, "delta": {}, "finish_reason": _finish(reply)})
    events = [_envelope("chat.completion.chunk", [choice]) for choice in choices]
    if reply.finish and reply.usage and request.get("stream_options"):
        events.append(_envelope("chat.completion.chunk", [], usage=USAGE))
    events += ["[DONE]"] if reply.finish else []
    body = "".join(f"data: {event}\n\n" for event in events)
    return Raw(200, body, {"content-type": "text/event-stream"})
