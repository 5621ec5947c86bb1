import argparse
import json

import jsonschema
import pytest

from archetypes.cli.main import main
from archetypes.cli.options import add_tool_flags, tools_from
from archetypes.errors import InputError


def tools_for(*argv):
    parser = argparse.ArgumentParser()
    add_tool_flags(parser)
    return {tool.name: tool for tool in tools_from(parser.parse_args(map(str, argv)))}


def test_data_flags_add_their_tools(tmp_path):
    (tmp_path / "город.md").write_text("Тверь стоит на Волге.", encoding="utf-8")
    (tmp_path / "app.log").write_text("ERROR disk full\n")
    tools = tools_for(
        "--tools", "calculator, search", "--docs", tmp_path, "--logs", tmp_path / "app.log"
    )
    assert list(tools) == ["calculator", "search", "search_logs"]
    assert "Волге" in tools["search"].invoke("Тверь")


def test_read_only_marks_only_the_named_tools():
    tools = tools_for("--tools", "shlex:quote", "--tools", "html:escape", "--read-only", "quote")
    assert tools["quote"].metadata == {"effect": "read"}
    assert tools["escape"].metadata is None


def test_naming_some_of_a_flags_tools_leaves_out_the_rest(tmp_path):
    tools = tools_for("--files", tmp_path, "--tracker", tmp_path / "t.db", "--tools", "grep")
    assert list(tools) == ["grep", "create_task", "list_tasks", "update_task", "delete_task"]


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--tools", "wikipedia"], "choose from search_wikipedia"),
        (["--tools", "list_tasks"], "needs --tracker"),
        (["--tools", "get_stock_price"], "get_stock_price: FINNHUB_API_KEY is not set"),
        (["--files", "нет"], "--files: 'нет' is not a folder"),
        (["--tracker", ""], "--tracker is empty"),
        (["--tools", "calculator,shared_tools.calculator:calculator"], "two tools are named"),
    ],
)
def test_a_tool_that_cannot_be_set_up(argv, message):
    with pytest.raises(InputError, match=message):
        tools_for(*argv)


def test_the_listing_says_what_each_tool_needs(monkeypatch, capsys):
    monkeypatch.setenv("TAVILY_API_KEY", "S3CR3T")
    assert main(["tools"]) == 0
    shown = capsys.readouterr().out
    assert "search_web (read): ready" in shown and "S3CR3T" not in shown
    assert "get_stock_price (read): FINNHUB_API_KEY is not set" in shown
    assert "delete_task (irreversible): needs --tracker" in shown
    assert 'get_stock_price(symbol="AAPL")' in shown


def test_every_listed_tool_can_be_named_and_its_example_fits(tmp_path, monkeypatch, capsys):
    for name in ("WOLFRAM_ALPHA_APPID", "FINNHUB_API_KEY", "SLACK_BOT_TOKEN", "WIKIPEDIA_CONTACT"):
        monkeypatch.setenv(name, "key")
    for name in ("SEARXNG_URL", "ZAPIER_WEBHOOK_NEW_LEAD"):
        monkeypatch.setenv(name, "https://example.invalid")
    monkeypatch.delenv("SLACK_CHANNELS", raising=False)
    main(["tools", "--json"])
    cards = json.loads(capsys.readouterr().out)["tools"]
    for card in cards:
        jsonschema.validate(card["example"], card["parameters"] | {"additionalProperties": False})

    (tmp_path / "a.md").write_text("Text.")
    folders = ["--docs", tmp_path, "--files", tmp_path, "--logs", tmp_path / "a.md"]
    names = [card["name"] for card in cards]
    tools = tools_for(
        "--tools", ",".join(names), *folders, "--tracker", ":memory:", "--ledger", ":memory:"
    )
    assert sorted(tools) == sorted(names) and len(names) == 25
