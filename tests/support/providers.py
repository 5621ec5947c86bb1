"""Loopback servers that speak Ollama's and GigaChat's protocols, and keep their rules.

Each translates to and from the OpenAI form, so that one scripted brain plays behind both.
"""

import json

from tests.support.server import Raw, Reply, Server


def _calls(reply):
    functions = (made["function"] for made in reply.calls)
    return [{"name": f["name"], "arguments": json.loads(f["arguments"])} for f in functions]


class Provider(Server):
    def respond(self, request):
        self.requests.append(request)
        if fault := self.broken_rule(request):
            self.faults.append(fault)
            return Raw(400, json.dumps({"error": fault}))
        reply = self.next_reply(self.as_openai(request))
        return self.render(reply, request) if isinstance(reply, Reply) else reply


class Ollama(Provider):
    def model(self, name="test"):
        from langchain_ollama import ChatOllama

        return ChatOllama(model=name, base_url=self.url.removesuffix("/v1"))

    def broken_rule(self, request):
        roles = {message["role"] for message in request["messages"]}
        if request["model"] == "gemma3" and request.get("tools"):
            return "gemma3 does not support tools"
        return None if roles <= {"system", "user", "assistant", "tool"} else "invalid role"

    def as_openai(self, request):
        return as_gemma_sees(request) if request["model"] == "gemma3" else request

    def render(self, reply, request):
        calls = [{"function": made} for made in _calls(reply)]  # they have no ids
        message = {"role": "assistant", "content": reply.content or "", "tool_calls": calls}
        ending = "length" if reply.finish == "length" else "stop"
        counts = {"prompt_eval_count": 100, "eval_count": 10}
        line = {"model": "test", "message": message, "done": True, "done_reason": ending} | counts
        return Raw(200, json.dumps(line) + "\n", {"content-type": "application/x-ndjson"})


def as_gemma_sees(request):
    """Its template has no place for calls or results, and Ollama does not say so."""
    kept = [m for m in request["messages"] if m["role"] != "tool"]
    return request | {"messages": [{"role": m["role"], "content": m.get("content")} for m in kept]}


class GigaChat(Provider):
    def model(self):
        from langchain_gigachat import GigaChat

        # With a token the client asks no sign-in service; its address is this server all the same.
        return GigaChat(model="test", base_url=self.url, auth_url=self.url, access_token="none")

    def broken_rule(self, request):
        roles = [message["role"] for message in request["messages"]]
        if "system" in roles[1:]:
            return "the system message must be the first"
        return "unions are not supported" if "anyOf" in str(request.get("functions")) else None

    def as_openai(self, request):
        tool = {"function": "tool"}
        messages = [m | {"role": tool.get(m["role"], m["role"])} for m in request["messages"]]
        return {"messages": messages, "tools": request.get("functions")}

    def render(self, reply, request):
        calls = _calls(reply)[:1]  # one call a reply
        if forced := (request.get("function_call") or {}).get("name"):
            calls = [{"name": forced, "arguments": json.loads(reply.content)}]
        message = {"role": "assistant", "content": "" if calls else reply.content}
        message |= {"function_call": calls[0]} if calls else {}
        ending = "length" if reply.finish == "length" else "function_call" if calls else "stop"
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        body = {"created": 1, "model": "test", "object": "chat.completion", "usage": usage}
        choice = {"index": 0, "message": message, "finish_reason": ending}
        return Raw(200, json.dumps(body | {"choices": [choice]}))
