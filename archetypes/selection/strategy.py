"""The three strategies. Each turns a catalog into a function from a query to tool names."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, get_args

from langchain_core.embeddings import Embeddings

from archetypes._types.options import at_least
from archetypes.errors import InputError
from archetypes.extras import require
from archetypes.selection.asking import Asker
from archetypes.selection.embeddings import resolve
from archetypes.selection.examples import write_examples
from archetypes.selection.groups import Group, fitted, formed, parse_groups

if TYPE_CHECKING:  # these need the extra
    from archetypes.selection.index import Index
    from archetypes.selection.vectors import Embedder

Name = Literal["standard", "semantic", "hierarchical"]
Stage = Literal["model", "embeddings"]
Catalog = Mapping[str, str]  # a tool's name, and its description
Ranker = Callable[[str, int], list[str]]  # a query and a count give names, the best first
MAX_EXAMPLES = 20


class Strategy:
    """`ToolSelection` describes the arguments."""

    def __init__(
        self,
        name: Name,
        *,
        embeddings: Embeddings | str | None = None,
        examples: int = 0,
        groups: Mapping[str, Any] | None = None,
        group_by: Stage = "model",
        tool_by: Stage = "embeddings",
        top_groups: int = 2,
    ) -> None:
        _one_of(Name, strategy=name)
        _one_of(Stage, group_by=group_by, tool_by=tool_by)
        at_least(0, examples=examples)
        at_least(1, top_groups=top_groups)
        if examples > MAX_EXAMPLES:
            raise InputError(f"examples must be {MAX_EXAMPLES} at most, not {examples}")
        if groups is not None and name != "hierarchical":
            raise InputError(f"groups are for the hierarchical strategy, not the {name} one")
        self.name, self.examples, self.top_groups = name, examples, top_groups
        self.groups = None if groups is None else parse_groups(groups)
        self.stages: tuple[Stage, ...] = (group_by, tool_by)
        if name != "hierarchical":
            self.stages = ("model",) if name == "standard" else ("embeddings",)
        self.embeddings: Embeddings | None = None
        if "embeddings" in self.stages or (name == "hierarchical" and groups is None):
            require("semantic", "selecting tools by embeddings", "faiss")
            self.embeddings = resolve(embeddings)
        elif examples or embeddings:
            raise InputError("examples and embeddings are of no use where only the model selects")

    @property
    def asks_for_each_query(self) -> bool:
        return "model" in self.stages

    @property
    def needs_model(self) -> bool:
        return self.asks_for_each_query or self.examples > 0

    @cached_property
    def embedder(self) -> Embedder:
        from archetypes.selection.vectors import Embedder

        assert self.embeddings is not None
        return Embedder(self.embeddings)

    def check_groups(self, names: Collection[str]) -> None:
        for label, group in (self.groups or {}).items():
            if unknown := [tool for tool in group.tools if tool not in names]:
                raise InputError(f"the group {label!r} lists {unknown[0]!r}, which is not a tool")

    def ranker(self, catalog: Catalog, asker: Asker | None) -> Ranker:
        """Does all that need be done only once: examples, vectors and groups."""
        if self.needs_model and asker is None:
            raise InputError(f"the {self.name} strategy, with these options, needs a chat model")
        if self.name == "hierarchical":
            return self._hierarchical(catalog, asker)
        if self.name == "standard":
            assert asker
            return partial(asker.choose, "tools", catalog)
        index = self._index(catalog, asker)
        return lambda query, count: index.nearest(self.embedder.query(query), count)

    def _hierarchical(self, catalog: Catalog, asker: Asker | None) -> Ranker:
        group_asker, tool_asker = (asker if stage == "model" else None for stage in self.stages)
        if self.embeddings is not None:
            index = self._index(catalog, asker)
        if self.groups is None:
            groups = formed(index.clusters(), catalog, group_asker)
        else:
            groups = fitted(self.groups, catalog)
        descriptions = {name: group.description for name, group in groups.items()}
        if not group_asker:
            group_index = self._group_index(groups, index)

        def rank(query: str, count: int) -> list[str]:
            if "embeddings" in self.stages:
                vector = self.embedder.query(query)
            if group_asker:
                chosen = group_asker.choose("groups", descriptions, query, self.top_groups)
            else:
                chosen = group_index.nearest(vector, self.top_groups)
            # Sorted, so that the same groups give the same prompt, which a server may have cached.
            members = {name: catalog[name] for g in sorted(chosen) for name in groups[g].tools}
            if tool_asker:
                return tool_asker.choose("tools", members, query, count)
            return index.part(list(members)).nearest(vector, count)

        return rank

    def _index(self, catalog: Catalog, asker: Asker | None) -> Index:
        from archetypes.selection.index import tool_index

        examples = write_examples(catalog, self.examples, asker) if asker and self.examples else {}
        return tool_index(catalog, examples, self.embedder)

    def _group_index(self, groups: Mapping[str, Group], tools: Index) -> Index:
        """A group's vector is the centre of its tools, plus that of a description it was given."""
        from archetypes.selection.index import Index, as_words
        from archetypes.selection.vectors import unit

        vectors = unit([tools.vectors(group.tools).mean(axis=0) for group in groups.values()])
        if self.groups is not None:
            texts = [f"{as_words(name)}: {group.description}" for name, group in groups.items()]
            vectors = unit(vectors + self.embedder.documents(texts))
        return Index(groups, vectors)


def _one_of(choices: Any, **options: str) -> None:
    for option, value in options.items():
        if value not in get_args(choices):
            allowed = ", ".join(get_args(choices))
            raise InputError(f"{option} must be one of {allowed}, not {value!r}")
