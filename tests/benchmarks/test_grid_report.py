import pytest

from benchmarks.grid_report import summary_of
from benchmarks.race import read
from tests.support.pages import ROOT

GRID = ROOT.parent / "shared/data/agentopt/bfcl.csv"


@pytest.mark.skipif(not GRID.is_file(), reason="needs AgentOpt's grids in ../shared/data")
def test_the_pictured_report_says_what_the_readme_does():
    advice = summary_of(read(GRID))["recommendation"]
    assert (advice["verdict"], advice["contestant"]) == ("recommended", "Qwen3 Next 80B A3B")
    assert f"saves ${advice['saving']:.0f} for each" in (ROOT / "README.md").read_text("utf-8")
