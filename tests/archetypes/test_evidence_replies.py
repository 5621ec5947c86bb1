"""What a capable model replied on two messy jobs, unedited, still passes the checks."""

import json
from pathlib import Path

from archetypes import deep_research, self_ask
from archetypes.models import ScriptedModel
from shared_tools.documents import document_search

JOBS = json.loads(Path(__file__).with_name("evidence_replies.json").read_text(encoding="utf-8"))


def run(build, job, replies, **options):
    agent = build(ScriptedModel(replies=replies), [document_search(job["documents"])], **options)
    return agent.invoke({"messages": [job["question"]]})


def test_every_link_of_an_audit_checks():
    out = run(self_ask.build, JOBS["self_ask"], JOBS["self_ask"]["replies"])
    assert [link["support"] for link in out["chain"]] == ["quoted"] * 5 + ["derived"] * 3
    assert out["status"] == "answered"


def test_a_russian_report_from_mixed_sources_loses_only_a_figure_without_its_sign():
    plan, pelken, korvo, *rest = JOBS["deep_research"]["replies"]

    def notes(messages):
        return pelken if "Pelken" in messages[-1].text else korvo

    out = run(
        deep_research.build, JOBS["deep_research"], [plan, notes, notes, *rest], max_revisions=0
    )
    assert out["status"] == "answered"
    assert (
        out["report"].count("не подтверждено") == out["report"].count("3,5% (не подтверждено)") == 1
    )
    assert "24% (вычислено: (12.4 million − 10 million) / 10 million) [1]" in out["report"]
