import json

import pytest

from archetypes.errors import InputError
from benchmarks import samples
from tests.support.pages import ROOT

DATA = ROOT.parent / "shared/data"
ASKED = {"Query": 'Где мой заказ, "срочно"?\nЖду.', "Tool": "find"}


@pytest.fixture
def public(tmp_path, monkeypatch):
    """Two public files, and a list of samples that points at them."""
    rows = [{"_id": name, "question": f"Кто\u2028{name}?", "extra": 1} for name in "abc"]
    (tmp_path / "rows.json").write_text(samples.written(rows, "lines"), "utf-8")
    table = samples.written([{"Query": "Hi", "Tool": "chat"}, ASKED], "csv")
    (tmp_path / "rows.csv").write_text(table, "utf-8-sig")
    listed = {
        "rows.json": {"form": "array", "ids": "c a", "without": ["extra"]},
        "rows.csv": {"form": "csv", "ids": samples.id_of(ASKED)},
    }
    for name, sample in listed.items():
        sample |= {"url": (tmp_path / name).as_uri(), "credit": "made up"}
    monkeypatch.setattr(samples, "SAMPLES", tmp_path / "samples.json")
    samples.SAMPLES.write_text(json.dumps(listed))
    return tmp_path


def test_a_sample_has_the_listed_rows_in_their_order(public):
    samples.main([str(public / "out")])
    rows = json.loads((public / "out/rows.json").read_bytes())
    assert rows == [{"_id": name, "question": f"Кто\u2028{name}?"} for name in "ca"]
    table = (public / "out/rows.csv").read_text("utf-8")
    assert table == 'Query,Tool\n"Где мой заказ, ""срочно""?\nЖду.",find\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"_id": "a"}', "lacks 1 of the rows, such as c"), ("<html>", "cannot read the rows")],
)
def test_a_wrong_source_is_named_and_nothing_is_written(public, text, cause):
    (public / "rows.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        samples.main([str(public / "out"), "--from", str(public)])
    assert not (public / "out").exists()


def test_the_sources_are_never_replaced(public, capsys):
    with pytest.raises(SystemExit):
        samples.main([str(public), "--from", str(public)])
    assert "would replace their sources" in capsys.readouterr().err


@pytest.mark.skipif(not DATA.exists(), reason="needs the public files in ../shared/data")
def test_the_ids_are_those_of_the_measured_samples(tmp_path):
    samples.main([str(tmp_path), "--from", str(DATA)])
    for name, sample in json.loads(samples.SAMPLES.read_bytes()).items():
        built, measured = ((folder / name).read_text("utf-8") for folder in (tmp_path, DATA))
        if form := sample.get("form"):
            built, measured = samples.rows_in(built, form), samples.rows_in(measured, form)
        assert built == measured, name
