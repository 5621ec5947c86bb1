from dataclasses import replace
from pathlib import Path

from benchmarks.jobs import report
from benchmarks.jobs.__main__ import table
from benchmarks.jobs.job import recording_of, run
from benchmarks.jobs.report_documents import Fact, folder
from shared_tools.documents import document_tools

PAGE = Path(__file__).parents[2] / "docs/archetypes/deep_research.md"


def test_the_replay_gives_the_published_table_and_quotes_that_are_in_their_files():
    outcomes = []

    def play(build, seed):
        outcomes.append(report.play(build, seed))
        return outcomes[-1]

    job = replace(report.JOB, play=play)
    rows = {a: run(job, a, recording_of("report", a), job.seed) for a in (job.archetype, "react")}
    assert table(rows) in PAGE.read_text("utf-8")

    files, _ = folder(job.seed)
    assert len(files) == 60 and sum(map(len, files.values())) / 4 > 128_000
    for turn in outcomes[0].turns:
        assert turn["status"] == "answered" and "unverified" not in turn["report"]
        assert len(turn["citations"]) > 30
        for each in turn["citations"]:
            before, quote, _ = files[each["file"]].rpartition(each["quote"])
            heading = before.rpartition("\n## ")[2].partition("\n")[0]
            assert quote and each["section"] == (heading if "\n## " in before else None)


def test_a_fact_needs_its_figure_and_its_carrier_and_a_citation_its_own_passage():
    _, read = document_tools([{"id": "a", "text": "It made 41,237."}, {"id": "b", "text": "In 90"}])
    facts = [Fact("Ada", "revenue", "41,237", "a", 1000), Fact("Bo", "notice", "90", "b")]

    def score(text):
        return report.score(text, facts, read)

    assert score("## Ada\n€41.2m [a]\n\n| Bo | 90 days [b] |") == (2, 2)
    assert score("Ada: 41,237,000 [1]\nBo: 90 [1]\n\n1. Accounts [a]\n   > Bo 90 [b]") == (2, 1)
    assert score("Ada: 41 million [a], and 90 days [b]\nBo: 190 [b]") == (0, 0)
