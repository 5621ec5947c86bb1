from archetypes import deep_research
from benchmarks.jobs.deep_research import research_replies, run


def test_true_claims_stay_cited_and_only_words_are_left_to_the_critic():
    _, standing = run(deep_research.build, research_replies())
    assert {kind: count for kind, count in standing.items() if count} == dict.fromkeys(
        ["true", "true, derived", "a name from another page", "a page misread"], 4
    )
