import json
import os
import subprocess
import sys

import pytest

from archetypes import registry
from archetypes.errors import InputError
from archetypes.models import ScriptedModel
from tests.support.agents import ALL


def test_lists_the_archetypes_in_order():
    assert registry.names() == ALL


@pytest.mark.parametrize("name", ALL)
def test_the_diagram_names_every_node_of_the_built_graph(name):
    entry = registry.get(name)
    diagram = entry.mermaid()
    assert "graph TD" in diagram
    # `review` is drawn only where approval or middleware uses it.
    assert {node for node in entry.build(ScriptedModel()).nodes if node not in diagram} == {
        "review"
    }
    assert all([entry.summary, entry.strengths, entry.weaknesses, entry.best_for])


def test_no_two_diagrams_are_the_same():
    assert len({registry.get(name).mermaid() for name in ALL}) == len(ALL)


def test_build_passes_options_on():
    assert registry.get("react").build(ScriptedModel(), name="helpdesk").name == "helpdesk"


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(InputError, match=f"'реакт'; choose from {', '.join(ALL)}"):
        registry.get("реакт")


def test_a_package_adds_an_archetype_and_a_broken_one_is_skipped(tmp_path):
    (tmp_path / "extra-1.0.dist-info").mkdir()
    (tmp_path / "extra-1.0.dist-info/METADATA").write_text("Name: extra\nVersion: 1.0\n")
    (tmp_path / "extra-1.0.dist-info/entry_points.txt").write_text(
        "[agent_archetypes]\n"
        "stock = extra_cards:STOCK\n"
        "broken = not_installed:CARD\n"
        "no_card = extra_cards:__name__\n"
        "react = extra_cards:STOCK\n"
    )
    (tmp_path / "extra_cards.py").write_text(
        "from archetypes.registry import Entry\n"
        "STOCK = Entry('stock', 'langchain.agents:create_agent', summary='The stock loop.')\n"
    )

    def archetypes(*args):
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-m", "archetypes", *args]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True)

    listed = archetypes("list", "--json")
    assert [card["name"] for card in json.loads(listed.stdout)["archetypes"]] == [*ALL, "stock"]
    assert all(f"plug-in {name!r}" in listed.stderr for name in ("broken", "no_card", "react"))
    assert "__start__ --> model" in archetypes("show", "stock", "--mermaid").stdout
