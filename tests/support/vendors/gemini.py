"""Google's Gemini API."""

from base64 import b64encode
from itertools import pairwise

from tests.support.vendors.vendor import (
    KEY,
    TOKENS_IN,
    TOKENS_OUT,
    Vendor,
    as_events,
    as_json,
    calls_in,
    halves,
    text_in,
)

SIGNATURE = b64encode(b"signed").decode()
ENDINGS = {"length": "MAX_TOKENS", "refusal": "SAFETY"}
STATUSES = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 429: "RESOURCE_EXHAUSTED"}
THINKING_TOKENS = 4


def parts(content, kind):
    return [part for part in content["parts"] if kind in part]


class Gemini(Vendor):
    OVERFLOW = 400, "The input token count exceeds the maximum number of tokens allowed (1048576)."
    THROTTLE = 429, "You exceeded your current quota: the token limit per minute."

    def model(self, name="gemini-3.5-flash", **settings):
        from langchain_google_genai import ChatGoogleGenerativeAI

        where = {"base_url": self.origin, "api_key": KEY, "vertexai": False}
        return ChatGoogleGenerativeAI(model=name, **where | settings)

    def error(self, status, message):
        error = {"code": status, "message": message, "status": STATUSES.get(status, "INTERNAL")}
        return as_json({"error": error}, status)

    def broken_rules(self, request):
        contents, is_old = request["contents"], "gemini-2" in request["path"]
        for before, content in pairwise([{"role": "", "parts": []}, *contents]):
            if parts(content, "functionCall") and before["role"] != "user":
                yield "A function call turn must come immediately after a user turn."
            if len(parts(before, "functionCall")) != len(parts(content, "functionResponse")):
                yield "The number of function response parts must equal that of function calls."
        if contents[-1]["role"] != "user":
            yield "Requests ending with a model turn are not supported."
        for content in [] if is_old else reversed(contents):  # only the current turn is checked
            if content["role"] == "user" and not parts(content, "functionResponse"):
                break
            if any("thoughtSignature" not in part for part in parts(content, "functionCall")[:1]):
                yield "Function call is missing a thought_signature in functionCall parts."
        if is_old and request.get("tools") and "responseMimeType" in request["generationConfig"]:
            yield "Function calling with a response mime type: 'application/json' is unsupported"

    def as_openai(self, request):
        system = request.get("systemInstruction", {}).get("parts")
        messages = [{"role": "system", "content": text_in(system)}]
        for content in request["contents"]:
            role = "assistant" if content["role"] == "model" else "user"
            for part in parts(content, "functionResponse"):
                result = part["functionResponse"]["response"]
                messages.append({"role": "tool", "content": str(result.get("output", result))})
            messages.append({"role": role, "content": text_in(content["parts"])})
        return {"messages": messages, "tools": request.get("tools")}

    def render(self, reply, request):
        calls = [
            {"functionCall": {"name": name, "args": args}} for _, name, args in calls_in(reply)
        ]
        calls[:1] = [first | {"thoughtSignature": SIGNATURE} for first in calls[:1]]
        is_stream = "stream" in request["path"]
        pieces = halves(reply.content or "") if is_stream else filter(None, [reply.content])
        said = [{"text": piece} for piece in pieces] + calls
        usage = {"promptTokenCount": TOKENS_IN, "totalTokenCount": TOKENS_IN + TOKENS_OUT}
        usage["thoughtsTokenCount"] = THINKING_TOKENS
        usage["candidatesTokenCount"] = TOKENS_OUT - THINKING_TOKENS

        def body(parts, **ending):
            candidate = {"content": {"role": "model", "parts": parts}, **ending}
            return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini-3"}

        ending = reply.finish if reply.finish.isupper() else ENDINGS.get(reply.finish, "STOP")
        if not is_stream:
            return as_json(body(said, finishReason=ending))
        return as_events(
            [*(body([part]) for part in said[:-1]), body(said[-1:], finishReason=ending)]
        )
