from archetypes import deep_research
from benchmarks.jobs.deep_research import research_replies, run


def test_true_claims_stay_cited_and_only_a_misreading_gets_past_the_code():
    _, standing = run(deep_research.build, research_replies())
    assert {kind: count for kind, count in standing.items() if count} == dict.fromkeys(
        ["true", "true, derived", "a page misread"], 4
    )
