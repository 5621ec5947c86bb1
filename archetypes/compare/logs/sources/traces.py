"""Model calls in traces: OpenTelemetry's GenAI spans, and LangSmith's runs."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from archetypes.compare.logs.messages import Broken

Row = dict[str, Any]


def rows_in(record: Any) -> Iterator[Row | None]:
    """A row for each model call of one record, or the record if it is a row already."""
    match record:
        case {"resourceSpans": list(resources)}:
            for scope in (each for own in resources for each in own.get("scopeSpans", ())):
                for span in scope.get("spans", ()):
                    yield from _of_span(_otlp({"kvlistValue": {"values": span.get("attributes")}}))
        case {"attributes": dict(attributes)}:  # as the SDK's console exporter prints a span
            yield from _of_span(attributes)
        case {"run_type": str()}:
            yield from _of_run(record)
        case {"messages": _} | None:
            yield record


def _otlp(value: Mapping[str, Any]) -> Any:
    """OTLP's JSON names each value's type, and writes a whole number as text."""
    match value:
        case {"kvlistValue": dict(pairs)}:
            return {each["key"]: _otlp(each.get("value", {})) for each in pairs.get("values") or ()}
        case {"arrayValue": dict(items)}:
            return [_otlp(each) for each in items.get("values", ())]
        case {"intValue": number}:
            return int(number)
    return next(iter(value.values()), None)


def _data(value: Any) -> Any:
    """Where an attribute or a column cannot hold a structure, it holds its JSON."""
    return json.loads(value) if isinstance(value, str) else value


def _of_span(attributes: Mapping[str, Any]) -> Iterator[Row]:
    own = {name.removeprefix("gen_ai."): value for name, value in attributes.items()}
    if own.get("operation.name") not in ("chat", "generate_content") or "error.type" in own:
        return
    if "input.messages" not in own:
        raise Broken("a span has no gen_ai.input.messages; turn on the capture of content")
    given = [{"role": "system", "parts": _data(own.get("system_instructions", []))}]
    given += [*_data(own["input.messages"]), *_data(own.get("output.messages", []))[:1]]
    messages = [message for each in given for message in _of_parts(each)]
    cache = {
        kind: own.get(f"usage.{kind}.input_tokens") for kind in ("cache_read", "cache_creation")
    }
    usage = {kind: own.get(f"usage.{kind}") for kind in ("input_tokens", "output_tokens")}
    yield {
        "conversation_id": own.get("conversation.id"),
        "messages": messages[:-1] if "output.messages" in own else messages,
        "response": messages[-1] if "output.messages" in own else None,
        "tools": _data(own.get("tool.definitions")),
        "model": own.get("response.model") or own.get("request.model"),
        "usage": usage | {"input_token_details": cache},
    }


def _of_parts(message: Mapping[str, Any]) -> Iterator[Row]:
    content, calls = [], []
    for part in message["parts"]:
        if part["type"] == "text":
            content.append(part["content"])
        elif part["type"] == "tool_call":
            function = {"name": part["name"], "arguments": part.get("arguments")}
            calls.append({"id": part.get("id"), "function": function})
        elif part["type"] == "tool_call_response":
            result = part.get("response", part.get("result"))
            text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
            yield {"role": "tool", "tool_call_id": part.get("id"), "content": text}
        elif part["type"] in ("blob", "file", "uri"):
            raise Broken("a message holds an image, a sound or a file")
    if message["role"] != "tool":
        yield {"role": message["role"], "content": "\n".join(content), "tool_calls": calls}


def _of_run(run: Mapping[str, Any]) -> Iterator[Row]:
    for child in run.get("child_runs") or ():
        yield from _of_run(child)
    inputs, outputs, extra = (_data(run.get(key)) or {} for key in ("inputs", "outputs", "extra"))
    about = extra.get("metadata") or {}
    # An archetype's other roles are no part of its conversation.
    if run["run_type"] != "llm" or run.get("error") or about.get("role", "actor") != "actor":
        return
    match outputs:
        case {"generations": [[{"message": dict(reply)}, *_], *_]}:  # from LangChain
            inputs = inputs | {"messages": inputs["messages"][0]}
            outputs = reply["kwargs"] | {"type": "ai"} if "lc" in reply else reply
    threads = (about.get(key) for key in ("thread_id", "session_id", "conversation_id"))
    yield {
        "conversation_id": next(filter(None, threads), None),
        "system": inputs.get("system"),
        "messages": inputs.get("messages"),
        "response": outputs,
        "tools": inputs.get("tools") or (extra.get("invocation_params") or {}).get("tools"),
        "model": about.get("ls_model_name") or inputs.get("model"),
    }
