"""The `local` model: `ChatOpenAI`, talking to a llama.cpp server that is started on demand."""

import atexit
import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path
from typing import Any

import httpx2
from langchain_openai import ChatOpenAI

from archetypes.errors import InputError
from archetypes.extras import require
from archetypes.models.keys import key_options

_CONTEXT_TOKENS = 16_384
_OUTPUT_TOKENS = 768
# By default a thread spins long for its partner. On a busy machine that starves the partner.
_SHORT_SPIN = {"GOMP_SPINCOUNT": "10000"}
_starting = threading.Lock()


def embedded_model(source: str | None, base_url: str | None) -> ChatOpenAI:
    """Serve `source` (None for the default model), unless `base_url` serves it already."""
    if base_url:
        return _client(source or "local", base_url, _CONTEXT_TOKENS, key_options("local", base_url))
    require("local", "the embedded model", otherwise="name another with --model provider:name")
    from archetypes.models.weights import find_gguf

    with _starting:
        address, key, context_tokens = _serve(find_gguf(source))
    return _client(source or "local", f"{address}/v1", context_tokens, {"api_key": key})


def _client(name: str, url: str, context_tokens: int, key: dict[str, Any]) -> ChatOpenAI:
    # A kept connection would belong to one event loop, and a new one on loopback costs nothing.
    no_reuse = httpx2.Limits(max_keepalive_connections=0)
    return ChatOpenAI(
        model=name,
        base_url=url,
        **key,
        temperature=0,
        max_completion_tokens=_OUTPUT_TOKENS,
        extra_body={"chat_template_kwargs": {"enable_thinking": False}},
        # SmolLM3's template drops tool calls from the history; replies held to a schema work.
        profile={
            "tool_calling": False,
            "structured_output": True,
            "max_input_tokens": context_tokens - _OUTPUT_TOKENS,
        },
        use_responses_api=False,
        stream_usage=True,
        # A CPU may read a long prompt for minutes before the first token.
        timeout=None,
        stream_chunk_timeout=None,
        openai_proxy=None,
        http_socket_options=(),
        http_client=httpx2.Client(trust_env=False, limits=no_reuse),
        http_async_client=httpx2.AsyncClient(trust_env=False, limits=no_reuse),
    )


@cache
def _serve(gguf: Path) -> tuple[str, str, int]:
    """Start the server for one file, and return its address, key and context size.

    It gets a process of its own because llama.cpp cannot be stopped in the middle of a prompt,
    and aborts its process on some faults.
    """
    key = secrets.token_urlsafe()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        server = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("llama_server.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=_SHORT_SPIN | dict(os.environ),
        )
        atexit.register(_stop, server)
        assert server.stdin and server.stdout
        settings = {"path": str(gguf), "key": key, "context_tokens": _CONTEXT_TOKENS}
        print(json.dumps(settings), file=server.stdin, flush=True)
        address = server.stdout.readline().strip()
        if not address:
            status = server.wait()
            log.seek(0)
            cause = log.readline().strip() or f"it exited with status {status}"
            raise InputError(f"llama.cpp cannot load {gguf}: {cause}")
    # The server lowers the context size to what the model was trained for.
    props = httpx2.get(
        f"{address}/props", headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60
    )
    return address, key, props.json()["default_generation_settings"]["n_ctx"]


def _stop(server: subprocess.Popen[str]) -> None:
    with server:
        server.kill()
