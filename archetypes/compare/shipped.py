"""What the modules that `archetypes ship` writes may import. The base install is enough."""

from collections import defaultdict
from collections.abc import Sequence

from langchain_core.tools import BaseTool

from archetypes.compare.contestants.loading import bundled_rules, load_middleware, own_graph
from archetypes.compare.contestants.standalone import baseline
from archetypes.toolbox.lookup import find_tools, marked

__all__ = ["baseline", "bundled_rules", "load_middleware", "load_tools", "own_graph"]


def load_tools(*names: str, read_only: Sequence[str] = (), **data: str) -> list[BaseTool]:
    """The tools that `--tools`, `--read-only` and flags such as `--docs` give."""
    return marked(find_tools(names, defaultdict(lambda: None, data)), read_only)
