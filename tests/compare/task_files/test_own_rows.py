"""The same tasks, in each format and as people save them."""

import csv
import io
import json
import zipfile
from contextlib import suppress
from datetime import date

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from archetypes.compare.task_files import read_tasks, tasks_from_rows
from archetypes.errors import InputError
from archetypes.files.data_files import read_yaml

ROWS = [
    ["id", "question", "answer", "family", "aliases"],
    ["007", 'Кто написал "Войну и мир"; где, когда?', "Лев Толстой", "книги", "Толстой|Tolstoy"],
    ["008", "Какой номер\nу агента?", "007", "кино", ""],
    ["009", "Это правда?", "no", "книги", ""],
]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
TASKS = [
    ("007", ROWS[1][1], ("Лев Толстой", "Толстой", "Tolstoy"), "книги"),
    ("008", ROWS[2][1], ("007",), "кино"),
    ("009", ROWS[3][1], ("no",), "книги"),
]


def table(rows=ROWS, separator=",", end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue()


def workbook(*sheets, change=lambda book: None):
    book, content = Workbook(), io.BytesIO()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(content)
    return content.getvalue()


def zipped(**parts):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        file = tmp_path / name.partition("#")[0]
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return [(t.id, t.question, t.expected, t.family) for t in read_tasks(tmp_path / name)]

    return read


HEADER = [" ID", "Question ", "ANSWER", "Category", "Other accepted answers"]
UNTIDY = [["Our questions, 2024"], [], HEADER, ROWS[1], [""] * 5, ROWS[2], HEADER, ROWS[3], ["010"]]
SAVED = {
    "plain.csv": table(),
    "excel.csv": "\ufeffsep=;\r\n" + table(separator=";", end="\r\n"),
    "mac.CSV": table().replace("\n", "\r"),
    "powershell.csv": table(separator=";").encode("utf-32"),
    "padded.csv": table().replace('",', '" , '),
    "unicode.txt": table(separator="\t").encode("utf-16"),
    "tabs.tsv": table(separator="\t"),
    "pasted.csv": table().replace("Это правда", "Это\xa0правда\0").replace("no,книги", "no,Книги"),
    "untidy.csv": table(UNTIDY),
    "untidy.xlsx": workbook([["Notes"]], [["", *row] for row in UNTIDY], ROWS[:1]),
    "chosen.xlsx#S2": workbook(ROWS[:2], ROWS),
    "hidden.xlsx": workbook(
        ROWS, ROWS[:2], change=lambda b: setattr(b["S2"], "sheet_state", "hidden")
    ),
    "renamed.csv": workbook(ROWS),
    "array.json": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"name": "x", "Tasks": RECORDS}, indent=1).encode("utf-16"),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "no_suffix": json.dumps(RECORDS),
    "bare.yaml": yaml.safe_dump(RECORDS, allow_unicode=True)
    .replace("'007'", "007")
    .replace("'no'", "no"),
    "documents.yml": yaml.safe_dump_all(RECORDS),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_tasks(read, name):
    assert read(name, SAVED[name]) == TASKS


@pytest.mark.parametrize("name", ["t.csv", "t.json", "t.yaml"])
@pytest.mark.parametrize(
    ("answer", "encoding"),
    [
        ("Уфа", "cp1251"),
        ("Уфа", "koi8-r"),
        ("Köln", "cp1252"),
        ("東京", "shift-jis"),
        ("Уфа", "utf-16-le"),
        ("Уфа", "utf-32-be"),
    ],
)
def test_an_encoding_is_never_guessed(read, name, answer, encoding):
    task = json.dumps([{"question": "Where?", "answer": answer}], ensure_ascii=False)
    text = f"question,answer\nWhere?,{answer}\n" if name == "t.csv" else task
    assert read(name, text)[0][2] == (answer,)
    with pytest.raises(InputError, match="not text in UTF-8; save it"):
        read(name, text.encode(encoding))


@pytest.mark.parametrize(
    ("name", "content", "questions"),
    [
        ("t.csv", "question\nWho, and why?\n", ["Who, and why?"]),
        (
            "t.tsv",
            'question\tanswer\n"Emma" is by?\tAusten\nA 5" nail?\tno',
            ['"Emma" is by?', 'A 5" nail?'],
        ),
        ("t.yaml", "- Who?\n- Why?", ["Who?", "Why?"]),
        ("t.yaml", "- &a {question: Who}\n- {<<: *a, answer: 1}", ["Who", "Who"]),
        ("t.json", '{\n"question": "Who?"\n}', ["Who?"]),
    ],
)
def test_files_typed_by_hand(read, name, content, questions):
    assert [task[1] for task in read(name, content)] == questions


def test_a_missing_id_never_takes_another_tasks(read):
    assert [task[0] for task in read("t.csv", "id,question\n2,a\n,b\n,c")] == ["2", "#2", "3"]


def test_a_workbooks_cells_are_read_as_typed(read):
    values = [28.0, 0.1 + 0.2, 1e-7, 7, 0.155, date(2024, 3, 1), False]

    def change(book):
        book["S1"]["B5"].number_format, book["S1"]["B6"].number_format = "000", "0.0%"
        book["S1"]["C2"], book["S1"]["D2"] = "merged", "#N/A"
        book["S1"].merge_cells("C2:C3")

    rows = [["question", "answer", "family", "notes"], *(["q", value] for value in values)]
    tasks = read("t.xlsx", workbook(rows, change=change))
    answers = ["28", "0.3", "0.0000001", "007", "15.5%", "2024-03-01", "false"]
    assert [task[2][0] for task in tasks] == answers
    assert [task[3] for task in tasks[:3]] == ["merged", "merged", "all"]


def test_a_list_in_a_cell_is_read_as_json_reads_it():
    row = {"question": "a", "aliases": r'["N\/A", "\u0434\u0430 \ud83d\udc4d"]'}
    assert tasks_from_rows([row])[0].expected == ("N/A", "да 👍")


def test_rows_from_python_may_hold_what_pandas_gives():
    rows = [{"id": 1.0, "question": "a", "answer": float("nan"), "aliases": "['x, y', 'z']"}, "b"]
    assert [(t.id, t.expected) for t in tasks_from_rows(rows)] == [("1", ("x, y", "z")), ("2", ())]


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)
BAD = [
    (
        "t.csv",
        "Title\nprompt;Ответ\na;b",
        "column `question`; the columns found are 'prompt', 'Ответ'",
    ),
    ("t.xlsx", workbook([["prompt", "answer"]]), "`question`.* 'prompt', 'answer'"),
    ("t.yaml", "- prompt: a", r"no `question` among its fields \['prompt'\]"),
    ("t.csv", "", "it is empty"),
    ("t.csv", "question,answer\n", "no tasks"),
    ("t.csv", "question,answer\n\n,5", "line 3: `question` is empty"),
    ("t.csv", "question,answer\nHow much?,1,5", "line 2 has too many cells"),
    ("t.csv", 'question,answer\n"a,1\nb,2\n"c",3', "line 2: a quote is not closed"),
    ("t.csv", 'question,answer\na,1\n"b,2\nc,3\n', "line 3: a quote is not closed"),
    ("t.csv", 'question\n"a\nb\n"c"\nd', "line 2: a quote is not closed"),
    ("t.csv", 'question\n"a\n' + "b\n" * 70_000, "line 2: a quote is not closed"),
    ("t.csv", "question,answer,Answer\na,1,2", "`answer` is the name of two columns"),
    ("t.csv", 'id,question\n1,"a\nb"\n1,c', "line 4: the id '1' is used twice, first at line 2"),
    ("t.csv", "question;answer;scorer\na;1,250;number", "line 2: 1,250 .* write 1250 or 1.250"),
    ("t.csv", "question\n" + "x" * 140_000, "limit of 131,072"),
    ("t.csv", "question\n" + "x\n" * 100_001, "limit of 100,000 rows"),
    ("t.csv", bytes(range(256)), "not text"),
    ("t.xlsx", workbook(ROWS, ROWS), r"sheets 'S1', 'S2'; name one.*t\.xlsx#S1"),
    ("t.xlsx#S9", workbook(ROWS), "no sheet 'S9', only 'S1'"),
    ("t.xlsx", workbook([["question", "answer"], ["a", "=1+1"]]), "row 2: `answer` is a formula"),
    ("t.xlsx", workbook([["question", "answer"], ["a", "#REF!"]]), "holds the error #REF!"),
    ("t.xlsx", workbook(ROWS)[:900], "not a readable"),
    ("t.xlsx", zipped(other="x"), "not a readable"),
    ("t.xlsx", b"\xd0\xcf\x11\xe0", "password"),
    ("t.ods", "", "save it as .xlsx or CSV"),
    ("t.json", '{"question": "a", "question": "b"}', "'question' twice"),
    ("t.json", '{"question": "\\ud83d"}', "escape"),
    ("t.json", '{"question": "a", "x": ' + "[" * 50 + "]" * 50 + "}", "limit is 50 levels"),
    ("t.yaml", "- question: a\n  question: b", "line 2: the key 'question' is there twice"),
    ("t.yaml", "- question: Note: why?", "line 1: .*quote text"),
    ("t.yaml", "- question: !!python/name:len x", "cannot read"),
    ("t.yaml", "- question: !!int x", "cannot read"),
    ("t.yaml", "[" * 51 + "]" * 51, "limit is 50 levels"),
    ("t.yaml", "[" * 100_000, "nest"),
    ("t.yaml", "&a [*a]", "limit is 50 levels"),
    ("t.yaml", ALIAS_BOMB, "aliases repeat"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD, ids=[bad[2] for bad in BAD])
def test_a_bad_file_gets_one_line_with_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(name, content)
    assert "\n" not in str(caught.value)


def test_a_zip_bomb_and_a_huge_file_are_refused_unread(read, tmp_path):
    with pytest.raises(InputError, match="unpacks to more than the limit of 100 MB"):
        read("t.xlsx", zipped(sheet=bytes(100_000_001)))
    with (tmp_path / "t.csv").open("wb") as sparse:
        sparse.truncate(200_000_001)
    with pytest.raises(InputError, match="limit of 200 MB"):
        read_tasks(tmp_path / "t.csv")


def test_typed_yaml_types_only_what_cannot_be_text(tmp_path):
    (tmp_path / "t.yaml").write_text("{a: 7, b: 007, c: no, d: true, e: 0.5, f: 2024-01-02, 1: }")
    typed = {"a": 7, "b": "007", "c": "no", "d": True, "e": 0.5, "f": "2024-01-02", "1": None}
    assert read_yaml(tmp_path / "t.yaml", typed=True) == typed


CELL = st.text('ab я",;\t|\n', min_size=1).map(lambda text: f"x{text}x")


@settings(max_examples=60)
@given(rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=3), mark=st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_saves_comes_back(tmp_path_factory, rows, mark):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(table([("question", "answer"), *rows], mark), encoding="utf-8")
    assert [(task.question, *task.expected) for task in read_tasks(path)] == rows


@settings(max_examples=100)
@given(text=st.text('a",;:-[]{}&*!<#?|\n\t\0 '), suffix=st.sampled_from(["csv", "yaml", "json"]))
def test_any_text_gives_tasks_or_an_input_error(tmp_path_factory, text, suffix):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_text({"csv": "question,answer\n", "yaml": "- question: ", "json": ""}[suffix] + text)
    with suppress(InputError):
        assert all(task.id and task.question for task in read_tasks(path))


@pytest.mark.parametrize(
    "right",
    [
        {"ground_truth": "Paris"},
        {"ground_truths": ["Paris"]},
        {"Expected answer": "Paris"},
        {"reference": "Paris", "contexts": ["France"]},
    ],
)
def test_beside_the_right_answer_an_old_reply_is_never_scored_against(right):
    old = {"question": "Capital?", "answer": "Lyon"}
    assert [task.expected for task in tasks_from_rows([old, old | right])] == [(), ("Paris",)]
