import json

import pytest

from benchmarks import selection
from tests.support.server import Reply

TOOLS = {f"tool_{n}": f"Does job {n}." for n in range(8)}


def test_each_selector_is_scored_once_by_the_tools_that_it_shows(tmp_path, server, capsys):
    (tmp_path / "plugin_des.json").write_text(json.dumps(TOOLS))
    (tmp_path / "all_clean_data.csv").write_text(
        "Query,Tool\nПервое,tool_1\nLast,tool_7\n", "utf-8"
    )
    never_ends = Reply('{"tools": ["tool_7", ', finish="length")

    def select(asked):
        is_listed = "Does job 7." in asked["messages"][0]["content"]
        is_last = asked["messages"][-1]["content"] == "Last"
        return (
            never_ends
            if is_last and not is_listed
            else {"tools": ["tool_7", "tool_1"][: 1 + is_listed]}
        )

    server.brain = select
    argv = [str(tmp_path), "--out", str(tmp_path / "out.jsonl"), "--base-url", server.url]
    for _ in range(2):
        selection.main([*argv, "--selectors", "standard", "langchain", "langchain_listed"])
        table = capsys.readouterr().out
        assert "| standard | 1.00 (0.16–1.00) | 2.0 |" in table
        assert "| langchain | 0.00 (0.00–0.84) | 0.5 |" in table
        assert "| langchain_listed | 1.00 (0.16–1.00) | 2.0 |" in table
    assert len(server.requests) == 9  # one to warm each up, and its two queries


@pytest.mark.parametrize(
    "reply", [Reply('{"tools": ["tool_1", "too', finish="length"), {"tools": ["tool_1", "tool_"]}]
)
def test_a_reply_on_which_langchain_raises_is_a_counted_miss(tmp_path, server, capsys, reply):
    (tmp_path / "plugin_des.json").write_text(json.dumps(TOOLS))
    (tmp_path / "all_clean_data.csv").write_text("Query,Tool\nFirst,tool_1\n")
    server.brain = lambda asked: reply
    argv = [str(tmp_path), "--out", str(tmp_path / "out.jsonl"), "--base-url", server.url]
    selection.main([*argv, "--selectors", "langchain"])
    row = capsys.readouterr().out.splitlines()[-1]
    assert row.startswith("| langchain | 0.00 (0.00–0.97) | 0.0 |") and row.endswith("| 1 |")
