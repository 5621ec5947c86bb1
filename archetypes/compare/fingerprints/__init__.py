"""Name a run by all that its result depends on, so that a stored result is never a stale one."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from archetypes.compare.common.redaction import public_url
from archetypes.compare.fingerprints import digests
from archetypes.compare.fingerprints.identity import identity, reachable
from archetypes.kit import effect_of, parameters_of
from archetypes.loading import load_object
from archetypes.models.keys import servers_in_environment


@cache
def of_code() -> list[str]:
    """LangChain's releases, and all of this package's code. Read once, like the code itself."""
    releases = map(version, ("langchain", "langchain-core", "langgraph"))
    return [*releases, *(digests.of_path(package, "*.py") for package in digests.PACKAGES)]


def of_own(given: Any) -> Any:
    """Of the user's tools, graph, factory or scorer: a live object, or `module:attr`."""
    if not isinstance(given, str):
        return identity(given)
    found = load_object(given)
    if (code := digests.of_named_code(given)) is None:
        return [given, identity(found)]
    # The same code may choose its model by the environment.
    models = {identity(each) for each in reachable(found) if isinstance(each, BaseChatModel)}
    return [given.rpartition(":")[2], code, sorted(models)]


def of_tools(tools: Sequence[BaseTool]) -> list[Any]:
    """Each tool as a model sees it, with its effect."""
    return [[tool.name, tool.description, parameters_of(tool), effect_of(tool)] for tool in tools]


def of_named_model(spec: str, base_url: str | None) -> list[Any]:
    """Of `local` or `provider:name`, without loading it."""
    provider, colon, name = spec.partition(":")
    if base_url:
        return [spec, public_url(base_url)]
    if provider == "local":
        weights = Path(name).expanduser()
        files = sorted(weights.iterdir()) if name and weights.is_dir() else [weights]
        return [spec, [(f.stat().st_size, f.stat().st_mtime) for f in files if f.is_file()]]
    providers = [provider] if colon else ["openai", "anthropic"]
    servers = (url for each in providers for url in servers_in_environment(each))
    return [spec, sorted(str(public_url(url)) for url in servers)]
