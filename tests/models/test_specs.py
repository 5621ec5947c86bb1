import json
import sys
from http.server import BaseHTTPRequestHandler

import pytest

from archetypes.errors import InputError
from archetypes.models import resolve


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server(serve):
    """The URL of a server that streams one word, and the requests that it has had."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append({"path": self.path, "key": self.headers["Authorization"], **body})
            choice = {"index": 0, "delta": {"role": "assistant", "content": "Да"}}
            chunk = json.dumps({"choices": [choice | {"finish_reason": "stop"}]})
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())

    return serve(Handler) + "/v1", requests


def ask(model):
    return "".join(chunk.text for chunk in model.stream("Ты здесь?"))


@pytest.mark.parametrize(
    ("spec", "name"),
    [("openai:qwen3:4b", "qwen3:4b"), ("my-model", "my-model"), ("openai:gpt-5-pro", "gpt-5-pro")],
)
def test_a_base_url_needs_no_key_and_gets_chat_completions_with_usage(server, spec, name):
    url, requests = server
    assert ask(resolve(spec, url)) == "Да"
    assert requests[0]["path"] == "/v1/chat/completions"
    assert requests[0]["model"] == name
    assert requests[0]["stream_options"] == {"include_usage": True}


def test_local_with_a_base_url_keeps_its_settings_and_needs_no_extra(server, monkeypatch):
    url, requests = server
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    model = resolve("local", url)
    assert ask(model) == "Да"
    assert model.profile["tool_calling"] is False
    assert requests[0]["temperature"] == 0
    assert requests[0]["max_completion_tokens"] == 768
    assert requests[0]["chat_template_kwargs"] == {"enable_thinking": False}


def test_local_without_the_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(InputError, match=r'pip install "\.\[local\]"'):
        resolve("local")


def test_ollama_is_asked_for_room_for_tool_results(monkeypatch):
    monkeypatch.delenv("OLLAMA_CONTEXT_LENGTH", raising=False)
    assert resolve("ollama:qwen3:4b").num_ctx == 16_384
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "65536")
    assert resolve("ollama:qwen3:4b").num_ctx == 65_536


def test_a_bare_name_finds_its_provider(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    assert resolve("gpt-4o").model_name == "gpt-4o"


def test_loads_a_model_or_a_factory_from_a_module_or_a_file(tmp_path, monkeypatch):
    source = tmp_path / "my_models.py"
    source.write_text(
        "from archetypes.models import ScriptedModel\n"
        "ready = ScriptedModel(replies=['ready'])\n"
        "def make(): return ScriptedModel(replies=['made'])\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert resolve("my_models:make").invoke("?").text == "made"
    assert resolve(f"{source}:ready").invoke("?").text == "ready"
    assert resolve(f"{source}:ready") is resolve("my_models:ready")


@pytest.mark.parametrize(
    ("spec", "base_url", "message"),
    [
        ("", None, "names no model"),
        ("openai:", None, "names no model"),
        ("модель", None, "unknown model 'модель'; use local"),
        ("opnai:gpt-4o", None, "unknown model"),
        ("openai:gpt-4o", None, "OPENAI_API_KEY"),
        ("cohere:command-r", None, "pip install langchain-cohere"),
        ("json:nothing", None, "nothing named 'nothing'"),
        ("json:loads", None, r"json:loads\(\) failed: TypeError"),
        ("os:sep", None, "gives a str, not a LangChain chat model"),
        ("missing.py:model", None, "no file 'missing.py'"),
        ("local:models/missing.gguf", None, "is not a .gguf file, a folder or a repository"),
        ("openai:any", "localhost:8080", "should look like http://"),
        ("os:sep", "http://127.0.0.1/v1", "cannot be applied"),
    ],
)
def test_a_mistake_is_one_clear_line(spec, base_url, message):
    with pytest.raises(InputError, match=message) as raised:
        resolve(spec, base_url)
    assert "\n" not in str(raised.value)


def test_importing_the_package_loads_nothing_for_the_embedded_model(python):
    loaded, _ = python("import sys, archetypes.models; print(*sys.modules)").communicate()
    assert "archetypes.models" in loaded.split()
    assert not {"xllamacpp", "huggingface_hub", "gguf", "safetensors"} & set(loaded.split())
