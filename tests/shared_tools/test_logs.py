import bz2
import gzip
import lzma
import random
import tracemalloc

import pytest
from langchain_core.tools import ToolException

from shared_tools.logs import log_search

LOG = """\
INFO job=41 started
ERROR job=412 failed after 3 retries
ERROR job=41 failed: no route to 10.0.0.5
ОШИБКА: не удалось сохранить заказы
"""


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "service.log"
    path.write_text(LOG, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ("errors", [2, 3]),
        ("41", [1, 3]),
        ("Why did Job 41 fail?", [3]),
        ("job-412", [2]),
        ("retry", [2]),
        ('"10.0.0.5"', [3]),
        ("ошибки заказов", [4]),
    ],
)
def test_queries_match_as_a_person_words_them(log, query, numbers):
    lines = LOG.splitlines()
    assert log_search(log).invoke(query) == "\n".join(f"{n}: {lines[n - 1]}" for n in numbers)


@pytest.mark.parametrize("query", ["zebra", "", ".*", "999"])
def test_no_match_says_so(log, query):
    assert log_search(log).invoke(query) == "No results."


def test_a_partial_match_names_the_missing_words(log):
    assert log_search(log).invoke("job 999 started").endswith("they lack: 999)")


def test_a_large_log_gives_a_small_result_in_little_memory(log):
    log.write_bytes(b"x" * 900 + b" error \xff" + b"y" * 8_000_000 + b"\n" + b"error again\n" * 500)
    search = log_search(log)
    search.invoke("warm up")
    tracemalloc.start()
    result = search.invoke("error")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    first, second, *_, last = result.splitlines()
    assert "error" in first and len(first) < 320
    assert second == "2: error again"
    assert "493 more lines" in last
    assert peak < 4_000_000


def test_a_missing_log_is_reported_at_set_up_and_at_search(log):
    search = log_search(log)
    log.unlink()
    with pytest.raises(ToolException, match="cannot be read"):
        search.invoke("error")
    with pytest.raises(ValueError, match="not a file"):
        log_search(log)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_log_is_read_as_any_system_writes_it(log, encoding, end):
    log.write_bytes(f"job 11 started{end}job 12 ошибка диска{end}".encode(encoding))
    assert log_search(log).invoke("ошибка") == "2: job 12 ошибка диска"


def test_a_stray_byte_spoils_no_other_text(log):
    log.write_bytes(b"\xff\n" + "ошибка диска\n".encode())
    assert log_search(log).invoke("ошибка") == "2: ошибка диска"


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        *((module.compress(LOG.encode()), "compressed") for module in (gzip, bz2, lzma)),
        (random.Random(0).randbytes(4000), "not text"),
        (LOG.encode("cp1251"), "not text in UTF-8; save it"),
        (LOG.encode("utf-16-le"), "not text in UTF-8; save it"),
    ],
    ids=["gzip", "bz2", "xz", "binary", "cp1251", "no mark"],
)
def test_a_log_that_is_no_text_is_refused(log, content, problem):
    search = log_search(log)
    log.write_bytes(content)
    with pytest.raises(ToolException, match=problem):
        search.invoke("error")
    with pytest.raises(ValueError, match=problem):
        log_search(log)


def test_colours_and_zeros_do_not_make_a_log_binary(log):
    log.write_bytes(b"\x1b[31mstarted\x1b[0m\n" * 9 + b"\0" * 99 + b"\ndisk full\n")
    assert log_search(log).invoke("disk") == "11: disk full"


def test_lines_that_cannot_be_read_are_not_passed_off_as_no_match(log):
    log.write_bytes(b"started\n" * 10_000 + "ошибка диска\n".encode("cp1251"))
    with pytest.raises(ToolException, match="1 could not be read; save the log as UTF-8"):
        log_search(log).invoke("ошибка")


def test_all_of_a_long_line_is_searched(log):
    log.write_text(f"disk\nдиск {'x ' * 500_000} full\nfull\n", encoding="utf-8")
    [found] = log_search(log).invoke("диск full").splitlines()
    assert found.startswith("2: диск x")
