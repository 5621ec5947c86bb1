"""The columns of a conversation in each kind of file, and the columns that are not read."""

import json
from pathlib import Path

import pytest
from openpyxl import Workbook

from archetypes.cli.main import main
from archetypes.compare.task_files import read_tasks, tasks_from_rows
from archetypes.errors import InputError

TURNS = ["Отмени заказ; срочно", "Yes, 1"]
CALLS = [{"tool": "cancel", "args": {"id": "A1"}}]
CELLS = [
    ["Turns", "User", "Expected calls", "Must say"],
    ["\n".join(TURNS), "", json.dumps(CALLS), "1,000 | готово"],
    [json.dumps(TURNS), "", repr(CALLS), '["1,000", "готово"]'],
    ["", "Wants a refund.", "[]", ""],
]
FIRST = {"turns": TURNS, "expected_calls": CALLS, "must_say": ["1,000", "готово"]}
ROWS = [FIRST, FIRST, {"user": "Wants a refund.", "expected_calls": []}]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, name="t.csv", **options):
    Path(name).write_text(text, "utf-8")
    return read_tasks(name, **options)


def essence(tasks):
    return [(task.turns, task.user, task.scoring) for task in tasks]


def test_every_kind_of_file_gives_the_same_tasks():
    book = Workbook()
    for row in CELLS:
        book.active.append(row)
    book.save("t.xlsx")
    quoted = (",".join('"{}"'.format(cell.replace('"', '""')) for cell in row) for row in CELLS)
    text = json.dumps(ROWS, ensure_ascii=False)
    files = [
        read_tasks("t.xlsx"),
        read("\n".join(quoted)),
        read(text, "t.json"),
        read(text, "t.yaml"),
    ]
    expected = essence(tasks_from_rows(ROWS))
    assert expected[0][0] == tuple(TURNS) and expected[2][2]["scorer"] == "expected_calls"
    assert [essence(tasks) for tasks in files] == [expected] * 4


def test_user_is_a_header_only_where_there_is_no_other():
    assert read("user\nWants a refund.")[0].user == "Wants a refund."
    [task] = read("User,Ada\nquestion,answer\nWhere?,Leeds")
    assert (task.question, task.user) == ("Where?", None)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"question": "q", "turns": ["a"]}, "`question` and `turns`"),
        ({"question": "q", "user": "Ada wants a refund."}, "`question` and `user`"),
        ({"turns": "a", "user": "b"}, "`turns` and `user`"),
        ({"turns": [], "answer": "a"}, "`turns` is empty"),
        ({"turns": "[“a”, “b”]"}, "straight quotes"),
        ({"turns": [{"role": "user", "content": "a"}]}, "a list of texts"),
        ({"turns": ["a"] * 1001}, "over the limit"),
        ({"turns": "a", "expected_calls": "cancel(1)"}, "is not JSON"),
        ({"turns": "a", "expected_calls": ["cancel"]}, "should be"),
        ({"turns": "a", "expected_calls": [{"tool": "a", "params": {}}]}, "should be"),
        ({"turns": "a", "expected_calls": [], "end_state": {}}, "one of them"),
    ],
)
def test_a_row_that_cannot_be_read_says_why(row, message):
    with pytest.raises(InputError, match=f"task 1: .*{message}"):
        tasks_from_rows([row])


@pytest.mark.parametrize(
    ("column", "advice"),
    [
        ("turn_2", "`turns`"),
        ("messages", "`turns`"),
        ("expected_call", "`expected_calls`"),
        ("actions", "`expected_calls`"),
        ("must_not_say", "`must_say`"),
        ("aliasses", "`aliases`"),
        ("user", "takes the place"),
        ("answers", "`answer` is read instead"),
        ("rubric", "`judge`"),
        ("max_turns", "a setting"),
        ("notes", None),
        ("author", None),
    ],
)
def test_a_column_that_seems_meant_for_us_is_pointed_out(caplog, column, advice):
    read(f"question,answer,{column}\nWhere?,Leeds,x")
    assert f"{column!r} is not read" in caplog.text if advice else not caplog.text
    assert (advice or "") in caplog.text


def test_a_task_file_runs_only_the_code_that_the_user_has_named(capsys):
    Path("own.py").write_text("open('ran', 'w').close()\ndef check(answer): return 1")
    Path("t.csv").write_text("question,scorer\nWhere?,own.py:check")
    command = ["compare", "t.csv", "--agents", "reflex"]
    assert (main(command), Path("ran").exists()) == (2, False)
    assert "--allow-scorer" in capsys.readouterr().err
    assert main([*command, "--allow-scorer", "own.py:check"]) == 0
    assert main([*command, "--scorer", "own.py:check"]) == 0
