"""Runs a page's code as a reader would, with loopback servers for the providers."""

import os
import re
import sys
import tomllib
from pathlib import Path
from types import ModuleType

import pytest

from archetypes import registry
from archetypes.models import embedded
from tests.support.pages import any_role, blocks, lay_out
from tests.support.providers import GigaChat, Ollama


@pytest.fixture
def providers(server, users_folder, monkeypatch):
    """An empty folder, in which every model that a page names is on loopback."""
    ollama, gigachat = Ollama(), GigaChat()
    for running in (server, ollama, gigachat):
        running.brain = any_role
    for name, value in {
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": "unused",
        "OLLAMA_HOST": ollama.url.removesuffix("/v1"),
        "GIGACHAT_BASE_URL": gigachat.url,
        "GIGACHAT_AUTH_URL": gigachat.url,
        "GIGACHAT_ACCESS_TOKEN": "unused",
        "ARCHETYPES_CACHE": str(users_folder / "cache"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }.items():
        monkeypatch.setenv(name, value)
    local = embedded.embedded_model
    monkeypatch.setattr(embedded, "embedded_model", lambda name, _: local(name, server.url))
    yield server
    for running in (ollama, gigachat):
        running.close()
        assert running.faults == []


def run_page(page, server, monkeypatch):
    """A page's blocks run in order, in one module, and then the tests that they define."""
    module = ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    lay_out(page)
    for block in blocks(page.read_text("utf-8")):
        if block.language != "python":
            continue
        code = re.sub(r"http://(localhost|127\.0\.0\.1):\d+/v1", server.url, block.code)
        asked = len(server.requests)
        # The blank lines make a traceback show the page's own line.
        exec(compile("\n" * block.line + code, page, "exec"), vars(module))
        if len(server.requests) > asked and "out" in vars(module):
            assert module.out.get("status") != "stopped", module.out["reason"]
    for name, test in list(vars(module).items()):
        if name.startswith("test_"):
            test()


def install_the_vote(request):
    """Does what `pip install .` would, for the package that a page has laid out."""
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    [(group, points)] = project["entry-points"].items()
    installed = Path("vote_archetype-0.1.0.dist-info")
    installed.mkdir()
    (installed / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0.1.0\n")
    (installed / "entry_points.txt").write_text(f"[{group}]\nvote = {points['vote']}\n")
    registry._plug_ins.cache_clear()
    request.addfinalizer(registry._plug_ins.cache_clear)
