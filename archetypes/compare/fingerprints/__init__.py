"""Name a run by all that its result depends on, so that a stored result is never a stale one."""

import os
import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from archetypes.compare.fingerprints import digests
from archetypes.compare.fingerprints.identity import identity, reachable
from archetypes.compare.redaction import public_url
from archetypes.kit.tools import effect_of, parameters_of
from archetypes.loading import load_object

_LIBRARIES = ("agent-archetypes", "langchain", "langchain-core", "langgraph")


def of_code(*parts: str) -> list[str]:
    """The releases, and the package's files that a run goes through, for those who edit them."""
    package, tools = digests.PACKAGES
    paths = [tools, *(package / part for part in ("kit", "parts", "_engine", "models", *parts))]
    return [*map(_release, _LIBRARIES), *map(_source, paths)]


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
    # A provider's client takes its server from a variable such as OPENAI_BASE_URL.
    prefix = re.escape(provider) if colon else "(openai|anthropic)"
    server = re.compile(rf"{prefix}_(base_url|api_base|api_url|host|endpoint)", re.IGNORECASE)
    return [spec, sorted(str(public_url(v)) for k, v in os.environ.items() if server.fullmatch(k))]


@cache
def _release(library: str) -> str:
    return version(library)


@cache
def _source(path: Path) -> str:
    """Read once, like the code itself."""
    return digests.of_path(path, "*.py")
