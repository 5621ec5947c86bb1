from pathlib import Path

from benchmarks.jobs.__main__ import table
from benchmarks.jobs.job import recording_of, run
from benchmarks.jobs.support import JOB

PAGE = Path(__file__).parents[2] / "docs/archetypes/reflection.md"


def test_the_replay_gives_the_published_table_and_no_slip_gets_past_reflection():
    rows = {a: run(JOB, a, recording_of("support", a), JOB.seed) for a in ("reflection", "react")}
    reflection, react = rows.values()

    assert table(rows) in PAGE.read_text("utf-8")
    assert reflection["Slips made"] == react["Slips made"] == 7
    assert (reflection["Wrong writes"], reflection['False "done"']) == (0, 0)
    assert (react["Wrong writes"], react['False "done"']) == (5, 2)
