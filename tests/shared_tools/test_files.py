import os
import tracemalloc

import pytest
from langchain_core.tools import ToolException

from shared_tools.files import file_tools


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "wiki"
    (root / "ops").mkdir(parents=True)
    (root / "ops/город.md").write_bytes("\ufeffТверь\r\nстоит на ВОЛГЕ\r\nf(x) costs $5".encode())
    (root / "logo.png").write_bytes(b"\x89PNG\0\xff\xd8\xff\0\0\0")
    return root


@pytest.fixture
def call(folder):
    tools = {tool.name: tool for tool in file_tools(folder)}
    return lambda name, **args: tools[name].invoke(args)


def test_a_file_is_read_in_parts(call):
    first = call("read_file", path="ops/город.md", lines=2)
    assert first == "1: Тверь\n2: стоит на ВОЛГЕ\n(More; go on with start_line=3)"
    assert call("read_file", path="ops/город.md", start_line=3) == "3: f(x) costs $5"
    assert call("read_file", path="ops/город.md", start_line=4) == "The file has no line 4."


def test_a_folder_is_listed_in_pages(call, folder):
    assert call("list_folder") == "logo.png (11 bytes)\nops/"
    for number in range(100):
        (folder / f"ops/{number}").touch()
    assert call("list_folder", path="ops").endswith("(1 more; go on with offset=100)")
    assert call("list_folder", path="ops", offset=100).startswith("ops/город.md")


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [("волге$", [2]), ("^тверь|costs", [1, 3]), ("f(x) costs $5", [3]), ("f(", [3])],
)
def test_grep_takes_text_or_a_regular_expression(call, pattern, lines):
    found = [line.split(":")[:2] for line in call("grep", pattern=pattern).splitlines()]
    assert found == [["ops/город.md", str(number)] for number in lines]


def test_grep_matches_within_a_line_and_never_backtracks(call, folder):
    (folder / "a.txt").write_text("a" * 5000 + "!")
    assert call("grep", pattern=r"Тверь\s+стоит") == "No results."
    assert call("grep", pattern="(a+)+$") == "No results."


def test_a_large_log_takes_little_memory_and_keeps_its_line_numbers(call, folder):
    with (folder / "big.log").open("w") as log:
        log.write("INFO all is well here\n" * 500_000)
        log.write("x" * 900 + " needle " + "x" * 20_000_000 + "\nERROR needle\n")
    tracemalloc.start()
    found = call("grep", pattern="needle").splitlines()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000
    assert found[0].startswith("big.log:500001: …x") and "needle" in found[0]
    assert found[1] == "big.log:500002: ERROR needle"
    part = call("read_file", path="big.log", start_line=500_001)
    assert len(part) < 8100 and part.endswith("(line cut)\n(More; go on with start_line=500002)")
    assert call("grep", pattern="info").splitlines()[20].startswith("(More lines match")


def test_one_line_is_appended(call, folder):
    assert call("append_to_wiki", page="ops/город", line="раз\nдва") == "Added to ops/город.md."
    assert (folder / "ops/город.md").read_text("utf-8").endswith("$5\nраз два\n")
    assert call("append_to_wiki", page="a/run.sh", line="x") == "Added to the new page a/run.sh.md."
    call("append_to_wiki", page="a/run.sh.md", line="y")
    assert (folder / "a/run.sh.md").read_text() == "x\ny\n"


def test_nothing_outside_the_folder_or_hidden_is_reached(call, folder, tmp_path):
    outside = tmp_path / "wiki-private"
    outside.mkdir()
    secrets = [outside / "s.md", folder / ".s.md"]
    for secret in secrets:
        secret.write_text("secret")
    links = {"out": outside, "s.md": secrets[0], "h.md": secrets[1], "new.md": outside / "new.md"}
    for name, target in (links | {"loop": folder / "loop"}).items():
        (folder / name).symlink_to(target)
    paths = ["../wiki-private/s.md", str(secrets[0]), "out/s.md", "loop/../out/s.md", ".s.md"]
    for path in [*paths, "s.md", "h.md", "new.md"]:
        for name, args in [
            ("read_file", {"path": path}),
            ("list_folder", {"path": path}),
            ("grep", {"path": path, "pattern": "secret"}),
            ("append_to_wiki", {"page": path, "line": "x"}),
        ]:
            with pytest.raises(ToolException, match="outside the folder, or hidden"):
                call(name, **args)
    assert call("grep", pattern="secret") == "No results."
    assert call("list_folder") == "logo.png (11 bytes)\nops/"
    assert [file.read_text() for file in [*outside.iterdir(), secrets[1]]] == ["secret"] * 2


def test_links_inside_the_folder_work(call, folder):
    (folder / "ops/up").symlink_to(folder)
    assert call("read_file", path="ops/up/ops/город.md").startswith("1: Тверь")
    assert call("grep", pattern="тверь") == "ops/город.md:1: Тверь"


def test_a_bad_call_says_what_is_wrong(call, folder):
    os.mkfifo(folder / "pipe.md")
    for name, args, hint in [
        ("read_file", {"path": "gone"}, "There is no gone"),
        ("read_file", {"path": "ops"}, "a folder"),
        ("read_file", {"path": "logo.png"}, "not text in UTF-8"),
        ("read_file", {"path": "pipe.md"}, "not UTF-8 text"),
        ("read_file", {"path": "a\0"}, "character"),
        ("grep", {"pattern": "(?<=a)b"}, "not a valid regular expression"),
        ("append_to_wiki", {"page": "pipe", "line": "x"}, "not a Markdown file"),
    ]:
        with pytest.raises(ToolException, match=hint):
            call(name, **args)
    with pytest.raises(ValueError, match="not a folder"):
        file_tools(folder / "gone")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_unicode_with_a_mark_is_read_and_never_mixed_with_utf8(call, folder, encoding):
    content = "Город\r\nУфа\r\n".encode(encoding)
    (folder / "a.md").write_bytes(content)
    assert call("read_file", path="a.md") == "1: Город\n2: Уфа"
    assert call("grep", pattern="уфа") == "a.md:2: Уфа"
    with pytest.raises(ToolException, match="not text in UTF-8"):
        call("append_to_wiki", page="a", line="Тверь")
    assert (folder / "a.md").read_bytes() == content


def test_another_encoding_is_refused_by_name(call, folder):
    (folder / "a.md").write_bytes("Уфа".encode("cp1251"))
    assert call("grep", pattern="уфа") == "(1 could not be read as UTF-8 text, such as a.md)"
    with pytest.raises(ToolException, match=r"a\.md is not text in UTF-8; save it"):
        call("read_file", path="a.md")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("length", [0, 65_530, 131_063, 131_067, 1_500_000])
def test_a_match_is_found_once_anywhere_in_a_line(call, folder, end, length):
    (folder / "a.log").write_bytes(f"a\0{end}{'x' * length}игла{end}игла{end}".encode())
    found = call("grep", pattern="игла").splitlines()
    assert [line.split(":")[1] for line in found] == ["2", "3"]
    assert all(line.endswith("игла") for line in found)
    assert call("read_file", path="a.log", start_line=3) == "3: игла"
