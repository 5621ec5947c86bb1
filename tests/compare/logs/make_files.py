"""Has the real libraries write the traces in files/, against servers on loopback.

    pip install opentelemetry-sdk opentelemetry-exporter-otlp-proto-common \
        opentelemetry-instrumentation-openai-v2
    python -m tests.compare.logs.make_files

The files there are from OpenTelemetry's SDK 1.46.2, its OpenAI instrumentation 2.4b0, and
langsmith 0.18.5.
"""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from openai import OpenAI

from tests.support.logs import POLICY, SAID, SCHEMAS, TOOLS, desk
from tests.support.server import KEY, Server

FILES = Path(__file__).with_name("files")


def talk(client):
    """An agent's loop as people write it by hand."""
    messages, tools = [{"role": "system", "content": POLICY}], {t.name: t for t in TOOLS}
    for said in SAID:
        messages.append({"role": "user", "content": said})
        while messages[-1]["role"] != "assistant":
            reply = client.chat.completions.create(model="test", messages=messages, tools=SCHEMAS)
            messages.append(reply.choices[0].message.model_dump(exclude_none=True))
            for call in reply.choices[0].message.tool_calls or ():
                result = tools[call.function.name].invoke(json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def spans(server):
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, kept = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(kept))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    talk(OpenAI(base_url=server.url, api_key=KEY))
    OpenAIInstrumentor().uninstrument()
    with (FILES / "console_spans.json").open("w") as file:
        ConsoleSpanExporter(out=file).export(kept.get_finished_spans())
    batch = MessageToDict(encode_spans(kept.get_finished_spans()), use_integers_for_enums=True)
    (FILES / "otlp.jsonl").write_text(json.dumps(batch) + "\n")


def runs(server):
    from langsmith import Client, schemas, tracing_context
    from langsmith.wrappers import wrap_openai

    received = {}

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            run = json.loads(self.rfile.read(int(self.headers["content-length"])))
            (run.get("extra") or {}).pop("runtime", None)  # it describes this machine
            known = {key: value for key, value in run.items() if value is not None}
            received.setdefault(run["id"], {}).update(known)
            self.send_response(200)
            self.end_headers()

        do_PATCH = do_POST

    def save(name):
        client.flush()
        found = (schemas.Run(**run) for run in received.values() if run["run_type"] != "chain")
        (FILES / name).write_text("".join(run.model_dump_json() + "\n" for run in found))
        received.clear()

    collector = HTTPServer(("127.0.0.1", 0), Collector)
    threading.Thread(target=collector.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{collector.server_port}"
    client = Client(url, api_key="none", auto_batch_tracing=False, omit_traced_runtime_info=True)
    with tracing_context(enabled=True, client=client):
        agent = create_agent(
            server.model(), TOOLS, system_prompt=POLICY, checkpointer=InMemorySaver()
        )
        for said in SAID:
            agent.invoke({"messages": [("user", said)]}, {"configurable": {"thread_id": "ada"}})
        save("langsmith_langchain.jsonl")
        talk(wrap_openai(OpenAI(base_url=server.url, api_key=KEY)))
        save("langsmith_openai.jsonl")


if __name__ == "__main__":
    model = Server()
    model.brain = desk
    spans(model)
    runs(model)
