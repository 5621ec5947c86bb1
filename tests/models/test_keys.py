"""Which key reaches a server that is named with a base URL."""

from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest
from langchain_openai import OpenAIEmbeddings

from archetypes.compare import compare
from archetypes.errors import InputError, ModelError
from archetypes.models import resolve
from archetypes.react import build
from archetypes.selection import ToolSelection
from shared_tools.tracker import Tracker

SPECS = ["openai:any", "any", "local", "anthropic:any", "ollama:any"]
USUAL = "OPENAI_API_KEY OPENAI_ADMIN_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN OLLAMA_API_KEY"


@pytest.fixture(autouse=True)
def usual_keys(monkeypatch):
    for name in USUAL.split():
        monkeypatch.setenv(name, "the-usual-key")


@pytest.fixture
def locked(serve):
    """Starts a server that refuses every key, and keeps the headers that it is sent."""

    def start():
        headers = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                headers.append(str(self.headers))
                self.send_response(401)
                self.end_headers()
                self.wfile.write(b'{"error": "who are you?"}')

        url = serve(Handler)
        variable = f"ARCHETYPES_127_0_0_1_{url.rpartition(':')[2]}_API_KEY"
        return SimpleNamespace(url=url, variable=variable, headers=headers)

    return start


def refusal(spec, url):
    with pytest.raises(ModelError) as raised:
        build(resolve(spec, url), []).invoke({"messages": [("user", "Ты здесь?")]})
    return str(raised.value)


@pytest.mark.parametrize("spec", SPECS)
def test_another_server_gets_only_its_own_key_and_a_401_says_how(locked, monkeypatch, spec):
    server = locked()
    assert refusal(spec, server.url).endswith(f"environment variable {server.variable}")
    monkeypatch.setenv(server.variable, "its-own-key")
    assert "its-own-key" not in refusal(spec, server.url)
    assert "its-own-key" in server.headers[-1]
    assert "the-usual-key" not in str(server.headers)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_the_usual_key_goes_only_to_the_server_set_beside_it(locked, monkeypatch, provider):
    gateway, other = locked(), locked()
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", gateway.url)
    for url in (None, f"{gateway.url}/v1/", other.url):
        refusal(f"{provider}:any", url)
    assert all("the-usual-key" in headers for headers in gateway.headers)
    assert (len(gateway.headers), len(other.headers)) == (2, 1)
    assert "the-usual-key" not in other.headers[0]


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", "the-usual-key"),
        ("http://api.openai.com/v1", "unused"),
        ("https://api.openai.com.example.invalid/v1", "unused"),
        ("https://api.openai.com@example.invalid/v1", "unused"),
        ("https://my.models.invalid/v1", "named"),
        ("https://my-models.invalid/v1", "unused"),
    ],
)
def test_a_server_is_known_by_its_whole_name(monkeypatch, url, key):
    monkeypatch.setenv("ARCHETYPES_MY_MODELS_INVALID_API_KEY", "named")
    assert resolve("openai:any", url).openai_api_key.get_secret_value() == key


def test_a_password_in_the_url_is_still_sent_to_ollama(locked):
    server = locked()
    refusal("ollama:any", server.url.replace("//", "//me:pass@"))
    assert "Basic bWU6cGFzcw==" in server.headers[0]


def test_embeddings_whose_key_is_refused_fail_as_a_model_does(locked):
    embeddings = OpenAIEmbeddings(base_url=locked().url, check_embedding_ctx_length=False)
    with pytest.raises(ModelError, match="401"):
        ToolSelection(k=1, embeddings=embeddings).prepare(Tracker(":memory:").tools())


def test_the_judge_gets_no_key_of_the_models(server, locked, monkeypatch, tmp_path):
    judge = locked()
    monkeypatch.setenv(f"ARCHETYPES_127_0_0_1_{server.server_port}_API_KEY", "the-models-key")
    server.brain = lambda request: "Velm"
    with suppress(ModelError):
        compare(
            [{"question": "Where?", "answer": "Velm"}],
            **{"model": "openai:any", "base_url": server.url, "judge_base_url": judge.url},
            **{"agents": "direct", "scorer": "judge", "out": tmp_path, "progress": False},
        )
    assert judge.headers and all("Bearer unused" in headers for headers in judge.headers)


@pytest.mark.parametrize("spec", ["azure_openai:a", "bedrock:a", "google_vertexai:a", "gpt-4o:a"])
def test_a_client_whose_credentials_cannot_be_withheld_is_refused(locked, spec):
    with pytest.raises(InputError, match="module:attr"):
        resolve(spec, locked().url)
