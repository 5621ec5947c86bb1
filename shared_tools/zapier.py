"""Zapier's catch hooks. A model picks a Zap by name, and never sees its URL."""

import json
import os
from collections.abc import Mapping
from typing import Annotated, Any

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import WithJsonSchema

from shared_tools._http import Service
from shared_tools._settings import checked_url

_PREFIX = "ZAPIER_WEBHOOK_"
_MAX_BYTES = 10_000_000
_HEADERS = {"Content-Type": "application/json"}
_REFUSALS = {404: "The Zap is off or gone.", 413: "The payload is too large."}


def zapier_webhook(zaps: Mapping[str, str] | None = None) -> BaseTool:
    """Return `trigger_zapier_webhook` for `zaps`, which maps names to hook URLs.

    By default each variable `ZAPIER_WEBHOOK_<NAME>` gives the Zap `name`.
    """
    hooks = {
        name: Service("Zapier", checked_url(url.strip(), f"the Zap {name!r}"), _HEADERS, _REFUSALS)
        for name, url in (_from_environment() if zaps is None else zaps).items()
    }
    if not hooks:
        raise ValueError(f"no {_PREFIX}<NAME> is set")

    @tool
    def trigger_zapier_webhook(
        zap: Annotated[str, WithJsonSchema({"type": "string", "enum": list(hooks)})],
        payload: dict[str, Any],
    ) -> str:
        """Start a Zapier workflow with some data."""
        if zap not in hooks:
            raise ToolException(f"There is no such Zap. Choose from: {', '.join(hooks)}.")
        if not payload:  # Zapier would report success, and run nothing
            raise ToolException("The payload needs at least one field.")
        body = json.dumps(payload, ensure_ascii=False, allow_nan=False).encode()
        if len(body) > _MAX_BYTES:
            raise ToolException("The payload is over 10 MB. Nothing was sent.")
        hooks[zap].write(content=body)
        return f"Zapier accepted the data for {zap}. It does not say whether the Zap ran."

    trigger_zapier_webhook.metadata = {"effect": "irreversible"}
    return trigger_zapier_webhook


def _from_environment() -> dict[str, str]:
    return {
        variable.removeprefix(_PREFIX).lower(): url
        for variable, url in sorted(os.environ.items())
        if variable.startswith(_PREFIX) and url
    }
