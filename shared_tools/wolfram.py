"""Wolfram|Alpha's Short Answers API."""

import re
from typing import Annotated

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import Field

from shared_tools._http import Service
from shared_tools._settings import key_setting, url_setting

_BAD_ID = "The app id was refused; check WOLFRAM_ALPHA_APPID."
_REFUSALS = {
    400: "The query is empty.",
    401: _BAD_ID,
    403: _BAD_ID,
    501: "Not understood, or no short answer. Ask for one fact, in plain English.",
}


def wolfram_alpha(app_id: str | None = None, *, base_url: str | None = None) -> BaseTool:
    """Return `query_wolfram_alpha`. The app id defaults to `WOLFRAM_ALPHA_APPID`."""
    app_id = key_setting(app_id, "WOLFRAM_ALPHA_APPID")
    base_url = url_setting(base_url, "WOLFRAM_ALPHA_BASE_URL", "https://api.wolframalpha.com")
    service = Service("Wolfram|Alpha", f"{base_url}/v1/result", refusals=_REFUSALS)

    @tool
    def query_wolfram_alpha(query: Annotated[str, Field(min_length=1, max_length=500)]) -> str:
        """Get a short answer to a maths, science or data question in English."""
        reply = service.read(params={"appid": app_id, "i": query})
        answer = reply.body.decode(errors="replace").strip()
        if not answer or not reply.headers.get("content-type", "").startswith("text/plain"):
            raise service.unreadable()
        if re.match(r"Error \d+: .*appid", answer, re.IGNORECASE):
            raise ToolException(f"{service.name}: {_BAD_ID}")
        return answer

    query_wolfram_alpha.metadata = {"effect": "read"}
    return query_wolfram_alpha
