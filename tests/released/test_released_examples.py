"""The code on the pages of release 0.1.0 still runs. examples/ has each page's blocks, unchanged.

Reflection's scripted roll-back runs, but its first reply is now read as the answer, so it rolls
nothing back. CHANGELOG.md has the upgrade step.
"""

# ruff: noqa: F811

from pathlib import Path

import pytest

from archetypes.cli.main import main
from tests.support.agents import brain
from tests.support.comparing import users_folder  # noqa: F401
from tests.support.pages import lay_out
from tests.support.reader import install_the_vote, providers, run_page  # noqa: F401

EXAMPLES = Path(__file__).with_name("examples")


@pytest.mark.parametrize("page", sorted(EXAMPLES.iterdir()), ids=lambda page: page.stem)
def test_a_released_page_runs(page, providers, monkeypatch, capsys):
    run_page(page, providers, monkeypatch)
    assert not any(line.startswith("stopped") for line in capsys.readouterr().out.splitlines())


def test_the_released_vote_works_in_every_command(providers, capsys, request):
    commands = lay_out(EXAMPLES / "guides-add-an-archetype.txt")
    install_the_vote(request)
    assert [main(command) for command in commands] == [0] * 4
    assert "answered (model calls: 6, tool calls: 3" in capsys.readouterr().out


@pytest.mark.parametrize("guide", ["compare", "write-tools"])
def test_a_released_guides_first_command_runs(guide, providers):
    providers.brain = brain("find_order", {"number": "1001"}, "Leeds")
    assert main(lay_out(EXAMPLES / f"guides-{guide}.txt")[0]) == 0
    assert "now in Leeds" in str(providers.requests)  # the page's own tool ran
