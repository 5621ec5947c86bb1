"""The home page's figures follow from the tables that it links to."""

import re

from tests.support.pages import ROOT

HOME = (ROOT / "docs/index.md").read_text("utf-8")


def costs(page, agent):
    """Tokens and dollars, which are the last two columns of a job's table."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    tokens, dollars = re.search(rf"^\| `{agent}` .* (\S+) \| (\S+) \|$", text, re.M).groups()
    return int(tokens.replace(",", "")), float(dollars)


def test_each_jobs_share_of_reacts_dollars():
    rows = re.findall(r"\((archetypes/(\w+)\.md)#cost-and-score\) .* (\d+)% \|", HOME)
    assert len(rows) == 5
    for page, name, share in rows:
        assert round(100 * costs(page, name)[1] / costs(page, "react")[1]) == int(share)


def test_code_acts_share_of_the_tokens():
    own, reacts = (costs("archetypes/code_act.md", name)[0] for name in ("code_act", "react"))
    assert "A sixth of the tokens" in HOME and round(reacts / own) == 6
