from pathlib import Path

import pytest

from benchmarks import logs

DATA = Path(__file__).parents[3] / "shared/data/tau-airline"


@pytest.mark.skipif(not DATA.is_dir(), reason="needs τ-bench's recordings in ../shared/data")
def test_agreement_on_recordings_is_what_they_imply():
    found = logs.agreement(DATA, limit=4)
    assert found.pop("log")["turns_with_a_write"] > 0
    assert [own["measured"] for own in found.values()] == [own["implied"] for own in found.values()]
    assert min(found["changed"]["implied"][kind] for kind in ("writes", "no_writes")) < 1
