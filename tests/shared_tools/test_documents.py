import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.tools import ToolException

from shared_tools.documents import document_search, document_tools
from tests.support.documents import docx, pdf


def ids(result):
    return re.findall(r"^\[([^\]]+)\]", result, re.MULTILINE)


def test_the_best_passages_come_first_in_the_citable_form():
    search = document_search(
        [
            {"id": "tea", "title": "Tea", "text": "Green tea is\nbrewed cool."},
            Document(
                "Green paint dries slowly.", metadata={"source": "paint.md", "title": "Paint"}
            ),
            "Coffee is roasted.",
        ]
    )
    assert search.invoke({"query": "brewing green tea"}) == (
        "[tea] Tea: Green tea is brewed cool.\n\n[paint.md] Paint: Green paint dries slowly."
    )
    assert (search.name, search.metadata) == ("search", {"effect": "read"})


@pytest.mark.parametrize("query", ["zebra", "", "?!", "what is the zebra"])
def test_a_query_that_shares_no_word_finds_nothing(query):
    assert document_search(["The tea is green."]).invoke({"query": query}) == "No results."


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("кошка", "d1"),
        ("ЕЛКИ", "d2"),
        ("首都", "d3"),
        ("cafe", "d4"),
        ("서울", "d5"),
        ("किताब", "d6"),
    ],
)
def test_other_languages_are_found(query, found):
    texts = [
        "Молоко дают кошкам.",
        "Ёлка растёт.",
        "東京は日本の首都です。",
        "Le Café",
        "서울에서 산다",
    ]
    search = document_search([*texts, "यह किताब है", "तब कब"])
    assert ids(search.invoke({"query": query})) == [found]


def test_a_folder_is_split_into_passages_and_hidden_files_are_left_out(tmp_path):
    (tmp_path / "a b").mkdir()
    long_text = "# Guide\n\n" + "Nothing to see here. " * 200 + "The needle is red."
    (tmp_path / "a b" / "guide.md").write_text(long_text, encoding="utf-8-sig")
    (tmp_path / ".hidden.txt").write_text("needle")
    result = document_search(tmp_path).invoke({"query": "needle"})
    assert re.fullmatch(r"\[a_b/guide\.md#\d+\] Guide: .{0,800}The needle is red\.", result)


@pytest.mark.parametrize(
    ("source", "message"),
    [([], "no text"), ([" "], "no text"), ([{"title": "x"}], "document 1"), ("absent", "folder")],
)
def test_bad_documents_are_refused(source, message):
    with pytest.raises(ValueError, match=message):
        document_search(source)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_files_are_read_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "a.md").write_bytes("# Отпуск\rОтпуск оформляет отдел кадров.".encode(encoding))
    found = document_search(tmp_path).invoke("отпуск")
    assert found == "[a.md] Отпуск: Отпуск оформляет отдел кадров."


@pytest.mark.parametrize(
    "content", [bytes(range(256)), "Уфа".encode("cp1251"), "Отпуск".encode("utf-16-le")]
)
def test_a_file_that_is_not_unicode_is_named(tmp_path, content):
    (tmp_path / "old.txt").write_bytes(content)
    with pytest.raises(ValueError, match=r"old\.txt is not text"):
        document_search(tmp_path)


def test_pdf_docx_and_html_files_are_read_and_a_pdf_by_page(tmp_path):
    pages = ["Contents.", "The needle is 12 cen-\ntimetres long."]
    (tmp_path / "My paper.PDF").write_bytes(pdf(*pages, title="On sewing"))
    (tmp_path / "отчёт.docx").write_bytes(docx("Игла стоит 40 рублей."))
    page = "<script>var hay</script><h1>Сено</h1><p>Hay is <a href='https://x.example'>dry</a>."
    (tmp_path / "hay.html").write_bytes(page.encode("utf-16"))
    search = document_search(tmp_path, on_skip=pytest.fail)

    found = "[My_paper.PDF#page=2] On sewing: The needle is 12 centimetres long."
    assert search.invoke("needle") == found
    assert search.invoke("иглы") == "[отчёт.docx] отчёт: Игла стоит 40 рублей."
    assert search.invoke("hay") == "[hay.html] Сено: Hay is dry."
    assert document_search(tmp_path / "My paper.PDF").invoke("needle") == found


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.xlsx", b"PK", "a.xlsx is not a text, Markdown, PDF"),
        ("a.pdf", pdf("Text.")[:40], "a.pdf is broken"),
        ("a.docx", b"Plain text.", "a.docx is broken"),
        ("a.pdf", pdf("Text.", locked=True), "a.pdf is encrypted"),
        ("a.pdf", pdf(""), "a.pdf has no text"),
        ("a.pdf", pdf("Text.", "", "More."), "a.pdf (p. 2) has no text"),
        ("a.html", "<p>Уфа".encode("cp1251"), "a.html is not text in UTF-8"),
        ("a.txt", b"", "a.txt is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_skipped_is_named_and_the_rest_are_read(tmp_path, name, content, said):
    (tmp_path / name).write_bytes(content)
    (tmp_path / "good.md").write_text("A needle.")
    with pytest.warns(UserWarning, match=re.escape(said)):
        assert ids(document_search(tmp_path).invoke("needle")) == ["good.md"]


def test_an_html_file_is_read_in_the_charset_that_it_names(tmp_path):
    (tmp_path / "a.html").write_bytes("<meta charset=windows-1251><p>Уфа".encode("cp1251"))
    assert document_search(tmp_path).invoke("уфа") == "[a.html] a: Уфа"


def test_an_id_stays_whole():
    url = f"https://a.example/{'long/' * 30}Paris,_Texas"
    assert ids(document_search([{"id": url, "text": "needle"}]).invoke("needle")) == [url]


def test_a_number_is_found_beside_a_raised_figure():
    search = document_search(["Built in 1987² of 2½ bricks and H₂O.", "Room 19872."])
    assert [ids(search.invoke(query)) for query in ("1987", "19872", "h2o")] == [
        ["d1"],
        ["d2"],
        ["d1"],
    ]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "shared_tools._formats.pdf", raising=False)
    monkeypatch.setitem(sys.modules, "pdfplumber", None)
    (tmp_path / "a.pdf").write_bytes(pdf("Text."))
    with pytest.raises(ValueError, match=r'a\.pdf needs the "documents" extra'):
        document_search(tmp_path)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.text(max_size=5), st.text(), st.text()), min_size=1, max_size=4))
def test_any_document_gives_one_line_under_its_own_id(rows):
    documents = [{"id": i, "title": title, "text": f"needle {text}"} for i, title, text in rows * 2]
    passages = document_search(documents, k=99).invoke({"query": "needle"}).split("\n\n")
    assert all(len(passage.splitlines()) == 1 for passage in passages)
    assert len(set(ids("\n".join(passages)))) == len(passages) >= len(documents)


def test_a_document_is_read_on_from_a_hit_to_its_end_and_no_further(tmp_path):
    sentences = [f"Пункт {n} договора." for n in range(900)]
    (tmp_path / "a.md").write_text(" ".join(sentences), encoding="utf-8")
    (tmp_path / "b.md").write_text("Другой документ.", encoding="utf-8")
    search, read = document_tools(tmp_path)

    parts = [read.invoke(ids(search.invoke("300"))[0])]
    while more := re.search(r"\(It goes on at (.+)\)$", parts[-1]):
        parts.append(read.invoke(more[1]))
    seen = re.findall(r"Пункт \d+ договора\.", " ".join(parts))
    assert len(parts) > 1 and sentences[300] in parts[0] and "Другой" not in parts[-1]
    assert seen == sentences[-len(seen) :]


def test_a_file_is_opened_by_its_name_and_its_real_name_goes_with_the_result(tmp_path):
    (tmp_path / "My paper.pdf").write_bytes(pdf("One.", "Two."))
    _, read = document_tools(tmp_path)
    call = {"type": "tool_call", "id": "1", "name": read.name, "args": {"id": "My paper.pdf"}}
    result = read.invoke(call)

    assert ids(result.text) == ["My_paper.pdf#page=1", "My_paper.pdf#page=2"]
    assert {each["file"] for each in result.artifact["sources"].values()} == {"My paper.pdf"}
    with pytest.raises(ToolException, match=r"no 'other\.pdf'"):
        read.invoke("other.pdf")


def test_each_passage_names_its_section():
    text = f"Intro.\n\n## Prices\n\n### Europe\n{'Filler here. ' * 9}Needle.\n\nAsia\n----\nNeedle."
    found = document_search([text], passage_chars=100).invoke("needle")
    assert "Untitled: ### Prices > Europe ↵ Filler here." in found
    assert found.count("Asia") == found.count("Untitled: ## Asia ↵ Needle.") == 1
