import json

import pytest

from benchmarks import bfcl
from tests.support.server import Reply, call

FUNCTION = {
    "name": "trip.cost",
    "description": "The cost of a trip.",
    "parameters": {
        "type": "dict",
        "properties": {
            "city": {"type": "string"},
            "days": {"type": "float"},
            "note": {"type": "any"},
        },
        "required": ["city"],
    },
}
TRUTH = [{"trip.cost": {"city": ["New York"], "days": [2.0], "note": ["", "cheap"]}}]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "possible_answer").mkdir()
    for category in bfcl.CATEGORIES:
        ids, name = [f"{category}_{n}" for n in (0, 1)], f"BFCL_v4_{category}.json"
        question = [[{"role": "user", "content": "Two days in New York?"}]]
        rows = [json.dumps({"id": i, "question": question, "function": [FUNCTION]}) for i in ids]
        (tmp_path / name).write_text("\n".join(rows))
        truths = [json.dumps({"id": i, "ground_truth": TRUTH}) for i in ids]
        (tmp_path / "possible_answer" / name).write_text("\n".join(truths))
    return tmp_path


def test_first_moves_are_scored_once(folder, server, capsys):
    def calls(**arguments):
        return Reply(calls=[call("trip_cost", arguments)])

    right = calls(city="new-york", days=2)
    server.script = [right, calls(city="New York"), "No idea.", right, "It cannot.", right]
    argv = [str(folder), "--out", str(folder / "out.jsonl"), "--model", "openai:test"]
    for _ in range(2):
        bfcl.main([*argv, "--base-url", server.url])
        table = capsys.readouterr().out
        assert "| simple_python | 2 | 1.00 | 0.50 |" in table
        assert "| multiple | 2 | 0.50 | 0.50 |" in table
        assert "| irrelevance | 2 | 0.50 | 0.50 |" in table
    assert len(server.requests) == 6


def test_the_embedded_models_protocol_is_scored_too(folder, server, capsys):
    move = {"tool": "trip_cost", "args": {"city": "New York", "days": 2}}
    server.brain = {"thought": "", "next": {"calls": [move]}}
    argv = [str(folder), "--out", str(folder / "out.jsonl"), "--limit", "1"]
    bfcl.main([*argv, "--base-url", server.url])
    assert "| multiple | 1 | 1.00 | 1.00 |" in capsys.readouterr().out
    assert len(server.requests) == 6  # a move for each row, and whether its tool fits
