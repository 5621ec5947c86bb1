"""The time of a selection, and the size of the prompt, at 20 tools and at 10,000.

    python benchmarks/selection_scale.py

Queries are embedded by the real default model. The tools are invented, and their vectors are random
stand-ins of the real size: an exact search takes the same time whatever they hold. So this says
nothing of recall, or of the time that a first indexing takes.
"""

import argparse
import os
import statistics
import tempfile
import time
from typing import Any

import numpy as np
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import BaseTool, StructuredTool

from archetypes._types.tools import describe
from archetypes.models import ScriptedModel
from archetypes.selection import ToolSelection
from archetypes.selection.embeddings import DEFAULT, LocalEmbeddings

QUERIES = 50
ARGUMENTS = {"type": "object", "properties": {"record": {"type": "string"}}, "required": ["record"]}


class StandInsForTools(LocalEmbeddings):
    def __init__(self) -> None:
        super().__init__(DEFAULT)
        self._random = np.random.default_rng(0)
        self._size = len(self.embed_query("load the model"))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._random.normal(size=(len(texts), self._size)).tolist()


def invented_tools(count: int) -> list[BaseTool]:
    """All are of one length, so that the prompt's size does not depend on which are picked."""
    return [
        StructuredTool(
            name=f"read_archive_{number:06}",
            description=f"Read a record from archive {number:06}, with its owner and its history.",
            args_schema=ARGUMENTS,
            func=lambda record: record,
        )
        for number in range(count)
    ]


def measure(count: int) -> str:
    tools, selection = invented_tools(count), ToolSelection(embeddings=StandInsForTools())
    selection.prepare(tools)
    sent: list[ModelRequest[Any]] = []

    def model(request: ModelRequest[Any]) -> ModelResponse[Any]:
        sent.append(request)
        return ModelResponse([AIMessage("Done.")])

    times = []
    for number in range(QUERIES):  # each is new, so none is answered from memory
        request: ModelRequest[Any] = ModelRequest(
            model=ScriptedModel(),
            messages=[HumanMessage(f"Who owns record {number}, and when was it last changed?")],
            tools=[*selection.tools, *tools],
        )
        started = time.perf_counter()
        selection.wrap_model_call(request, model)
        times.append(1000 * (time.perf_counter() - started))
    shown = max(len(describe(request.tools)) for request in sent)
    middle, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    return f"| {count:,} | {middle:.1f} | {slow:.1f} | {shown:,} | {len(describe(tools)):,} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", nargs="*", type=int, default=[20, 10_000], metavar="TOOLS")
    sizes = parser.parse_args().sizes
    print(
        "| Tools | Median ms | 95th percentile ms | Characters of tools shown | With no selection |"
    )
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ARCHETYPES_CACHE"] = folder  # the stand-ins stay out of the real cache
        for count in sizes:
            print(measure(count), flush=True)


if __name__ == "__main__":
    main()
