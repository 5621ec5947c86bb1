"""An MCP tool's result as text and images, which is all that every provider takes."""

from base64 import b64decode
from contextlib import suppress
from typing import Any

from mcp import types

from shared_tools._formats import extract
from shared_tools._results import as_json, as_one_text
from shared_tools._text import decode

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def content_of(result: types.CallToolResult) -> tuple[str, list[dict[str, Any]]]:
    """The text, which is JSON if the result holds data, and LangChain's blocks for the images."""
    parts = [_part(block) for block in result.content]
    texts = [part for part in parts if isinstance(part, str)]
    images = [part for part in parts if isinstance(part, dict)]
    written = as_json(data := result.structured_content)
    # Some servers give their blocks again as data, with all of a picture's bytes.
    is_copy = any(as_json(b.data) in written for b in result.content if hasattr(b, "data"))
    return as_one_text(texts, None if is_copy else data), images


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
    return as_json(about)
