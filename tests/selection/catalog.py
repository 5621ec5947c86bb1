"""A small catalog, and embeddings whose verdicts a test can foresee."""

import re
import zlib

from langchain_core.embeddings import Embeddings
from langchain_core.tools import StructuredTool

from tests.support.agents import FACT

DESCRIPTIONS = {
    "weather": "Forecast rain, wind or snow for tomorrow",
    "tides": "Times of high and low water at a harbour",
    "shares": "Current stock price on an exchange",
    "rates": "Convert money between two currencies",
    "pogoda": "Прогноз погоды на завтра в любом городе",
    "recipes": "Suggest dinner from given ingredients",
    "lookup": "Tells what the capital of a country is",
}
GROUPS = {
    "nature": {"description": "Sky and sea", "tools": ["weather", "tides", "pogoda"]},
    "finance": {"description": "Markets and banks", "tools": ["shares", "rates"]},
}


class Words(Embeddings):
    """Texts are as near as the words that they share."""

    def __init__(self, model="words"):
        self.model, self.embedded = model, []

    def embed_documents(self, texts):
        self.embedded += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        vector = [0.0] * 1024
        for word in re.findall(r"\w+", text.casefold()):
            vector[zlib.crc32(f"{self.model}{word}".encode()) % len(vector)] += 1
        return vector


def tools_from(descriptions=DESCRIPTIONS, result=FACT):
    schema = {"type": "object", "properties": {"topic": {"type": "string"}}, "required": ["topic"]}
    return [
        StructuredTool(
            name=name,
            description=description,
            args_schema=schema,
            func=lambda topic: result,
            metadata={"effect": "read"},
        )
        for name, description in descriptions.items()
    ]


TOOLS = tools_from()


def shown(request):
    """The tools in a request to the server, whether they are native or listed in the prompt."""
    native = [tool["function"]["name"] for tool in request.get("tools", ())]
    listed = re.findall(r"^- (\w+)\(", request["messages"][0]["content"] or "", re.M)
    return listed if native in ([], ["run_python"]) else native


def is_selection(request):
    return "most likely to help" in str(request["messages"][0]["content"])
