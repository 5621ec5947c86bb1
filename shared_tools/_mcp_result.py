"""An MCP tool's result as text and images, which is all that every provider takes."""

import json
from base64 import b64decode
from contextlib import suppress
from functools import partial
from typing import Any

from mcp import types

from shared_tools._formats import extract
from shared_tools._text import decode

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_json = partial(json.dumps, ensure_ascii=False)
_canonical = partial(json.dumps, sort_keys=True)


def content_of(result: types.CallToolResult) -> tuple[str, list[dict[str, Any]]]:
    """The text, which is JSON if the result holds data, and LangChain's blocks for the images."""
    parts = [_part(block) for block in result.content]
    texts = [part for part in parts if isinstance(part, str)]
    images = [part for part in parts if isinstance(part, dict)]
    written = _json(data := result.structured_content)
    # Some servers give their blocks again as data, with all of a picture's bytes.
    if data is None or any(_json(b.data) in written for b in result.content if hasattr(b, "data")):
        is_list = len(texts) > 1 and all(_parsed(text) is not text for text in texts)
        return f"[{', '.join(texts)}]" if is_list else "\n\n".join(texts), images
    if isinstance(data, dict) and list(data) == ["result"]:  # how the SDKs wrap what is no object
        data = data["result"]
    # Most send the data again as text: whole, or as a block for each item of a list.
    again = {*map(_canonical, [data, *data] if isinstance(data, list) else [data])}
    others = [text for text in texts if _canonical(_parsed(text)) not in again]
    if said := [text for text in others if _json(text) not in written]:
        fields = data if isinstance(data, dict) and "text" not in data else {"result": data}
        data = {"text": "\n\n".join(said)} | fields
    return data if isinstance(data, str) else _json(data), images


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _part(block: types.ContentBlock) -> str | dict[str, Any]:
    item = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(item, types.TextContent | types.TextResourceContents):
        return item.text
    about = item.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"icons"})
    if encoded := about.pop("data", None) or about.pop("blob", None):
        if item.mime_type in _IMAGES:
            return {"type": "image", "base64": encoded, "mime_type": item.mime_type}
        with suppress(ValueError):
            if item.mime_type == "application/pdf":
                return "\n\n".join(extract(b64decode(encoded), "pdf")[1])
            if not isinstance(item, types.AudioContent):
                return decode(b64decode(encoded), "It")
        about["omitted"] = "its content, which is not text"
    return _json(about)
