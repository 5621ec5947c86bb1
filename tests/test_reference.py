"""The generated reference leaves nothing out, and fails the build rather than go stale."""

import json
import re
import runpy
from importlib import import_module
from types import SimpleNamespace

import pytest
from mkdocs.exceptions import PluginError

from archetypes import registry
from archetypes.cli.main import main
from archetypes.compare.common import settings
from tests.support.pages import ROOT

HOOK = runpy.run_path(str(ROOT / "docs/hooks/fill_reference.py"))


def filled(name, markdown=None):
    page = SimpleNamespace(file=SimpleNamespace(src_uri=f"reference/{name}.md"))
    markdown = markdown or (ROOT / "docs" / page.file.src_uri).read_text("utf-8")
    return HOOK["on_page_markdown"](markdown, page)


@pytest.mark.parametrize(
    "command", ["show", "run", "chat", "import", "compare", "report", "select"]
)
def test_every_flag_of_a_command_is_listed(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.M))
    rows = filled("any", "<!-- reference: shared -->") + "\n" + HOOK["command"](command)
    first_column = " ".join(re.findall(r"^\| `(.*?)`", rows, re.M))
    assert flags and flags <= set(re.findall(r"--[\w-]+", first_column))


def test_every_tool_is_listed_with_its_effect(capsys):
    main(["tools", "--json"])
    listed = re.findall(r"^\| `(\w+)`<br>(\w+)", filled("tools"), re.M)
    tools = json.loads(capsys.readouterr().out)["tools"]
    assert listed == [(tool["name"], tool["effect"]) for tool in tools]


def test_every_exported_name_is_in_the_python_api():
    modules = [*registry.names(), "registry", "models", "selection", "compare", "hybrids"]
    exported = {
        f"archetypes.{module}.{name}"
        for module in modules
        for name in import_module(f"archetypes.{module}").__all__
    }
    assert exported - set(re.findall(r"^::: (\S+)", filled("python-api"), re.M)) == set()


def test_every_name_of_the_kit_is_in_the_reference():
    listed = re.findall(r"^::: archetypes\.\S*?(\w+)$", filled("kit") + filled("python-api"), re.M)
    assert set(import_module("archetypes.kit").__all__) - set(listed) == set()


def test_a_figure_follows_the_code(monkeypatch):
    monkeypatch.setattr(settings, "MAX_REPEATS", 2_500_000)
    name = "archetypes.compare.common.settings:MAX_REPEATS"
    assert filled("any", "{{ NAME }}, {{ NAME MB }}".replace("NAME", name)) == "2,500,000, 2.5 MB"


@pytest.mark.parametrize(
    ("markdown", "cause"),
    [
        ("{{ archetypes.errors:GONE }}", "nothing named 'GONE'"),
        ("<!-- reference: command list -->", "no section for `archetypes show`"),
    ],
)
def test_a_stale_page_fails_the_build(markdown, cause):
    with pytest.raises(PluginError, match=cause):
        filled("any", markdown)
