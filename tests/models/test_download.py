"""Downloads, against a hub on loopback. Its files are not real models, so none is served."""

import hashlib
import json
import random
import signal
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest

WEIGHTS = random.Random(0).randbytes(25_000_000)


@pytest.fixture
def hub(serve):
    hub = SimpleNamespace(repos={}, gets=[], stall=False, status=200)
    test_over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/api/models/"):
                return self.list_files(self.path.removeprefix("/api/models/").split("?")[0])
            if "/resolve/main/" not in self.path:
                return self.send_error(404)
            repo, name = self.path[1:].split("/resolve/main/")
            content = hub.repos[repo][name]
            self.send_response(hub.status)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if self.command == "GET":
                hub.gets.append(name)
                self.wfile.write(content[: 15_000_000 if hub.stall else None])
                if hub.stall:
                    test_over.wait()
            return None

        do_HEAD = do_GET

        def list_files(self, repo):
            files = [{"rfilename": n, "size": len(c)} for n, c in hub.repos.get(repo, {}).items()]
            self.send_response(200 if files else 403)
            self.end_headers()
            self.wfile.write(json.dumps({"id": repo, "siblings": files}).encode())

    hub.url = serve(Handler)
    yield hub
    test_over.set()


@pytest.fixture
def fetch(hub, python, tmp_path):
    def start(source):
        return python(
            f"from archetypes.models.weights import find_gguf; print(find_gguf({source!r}))",
            HF_ENDPOINT=hub.url,
            HF_HOME=tmp_path / "hf",
            HF_HUB_OFFLINE=0,
            ARCHETYPES_CACHE=tmp_path,
        )

    return start


@pytest.fixture
def dead_url():
    with socket.socket() as bound_but_not_listening:
        bound_but_not_listening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound_but_not_listening.getsockname()[1]}"


def test_half_a_file_is_never_used_and_a_whole_one_needs_no_network(hub, fetch, tmp_path, dead_url):
    hub.repos["me/tiny"] = {"tiny-F16.gguf": b"too large", "tiny-Q4_0.gguf": WEIGHTS}
    hub.stall = True
    first = fetch("me/tiny")
    assert first.stderr.readline().startswith("Downloading me/tiny: 25.0 MB")
    while first.poll() is None and not hub.gets:
        time.sleep(0.02)
    first.send_signal(signal.SIGINT)
    first.communicate()
    assert not list(tmp_path.rglob("*.gguf"))

    hub.stall = False
    path, _ = fetch("me/tiny").communicate()
    assert Path(path.strip()).read_bytes() == WEIGHTS
    assert hub.gets == ["tiny-Q4_0.gguf"] * 2

    hub.url = dead_url
    assert fetch("me/tiny").communicate() == (path, "")


def test_a_file_that_the_hub_will_not_serve_is_one_clear_line(hub, fetch):
    hub.repos["me/gated"], hub.status = {"tiny.gguf": b"abc"}, 403
    assert "(HTTP 403); a private or gated" in fetch("me/gated").communicate()[1].splitlines()[-1]


def test_the_default_prefers_the_ready_file(hub, fetch):
    hub.repos["ggml-org/SmolLM3-3B-GGUF"] = {"SmolLM3-Q4_K_M.gguf": b"ready"}
    hub.repos["HuggingFaceTB/SmolLM3-3B"] = {"model.safetensors": b"large"}
    assert Path(fetch(None).communicate()[0].strip()).read_bytes() == b"ready"


def test_the_default_falls_back_to_the_checkpoint_and_checks_it_before_its_weights(hub, fetch):
    hub.repos["HuggingFaceTB/SmolLM3-3B"] = {
        "model.safetensors": WEIGHTS,
        "config.json": b'{"model_type": "bert"}',
        "tokenizer.json": b"{}",
    }
    said = fetch(None).communicate()[1]
    assert "cannot convert this 'bert' checkpoint" in said
    assert said.count("Downloading") == 1 and "SmolLM3-3B: 25.0 MB" in said
    assert hub.gets == ["config.json", "tokenizer.json"]


def test_a_refused_repository_is_named(fetch):
    assert "the hub has no me/typo" in fetch("me/typo").communicate()[1]


def test_with_no_network_the_error_names_the_other_ways(hub, fetch, dead_url):
    hub.url = dead_url
    error = fetch(None).communicate()[1].splitlines()[-1]
    assert "ModelError: cannot reach the hub" in error
    assert all(way in error for way in ("local:PATH", "--base-url", "provider:name", "module:attr"))
