"""One text for a result that came as several texts, or as texts and data."""

import json
from contextlib import suppress
from functools import partial
from typing import Any

as_json = partial(json.dumps, ensure_ascii=False, default=str)
_canonical = partial(json.dumps, sort_keys=True, default=str)


def as_one_text(texts: list[str], data: Any = None) -> str:
    """It is JSON if the result holds data. `data` is MCP's structured content."""
    if data is None:
        is_list = len(texts) > 1 and not any(isinstance(_parsed(text), str) for text in texts)
        return f"[{', '.join(texts)}]" if is_list else "\n\n".join(texts)
    written = as_json(data)
    if isinstance(data, dict) and list(data) == ["result"]:  # how the SDKs wrap what is no object
        data = data["result"]
    # Most send the data again as text: whole, or as a block for each item of a list.
    again = {*map(_canonical, [data, *data] if isinstance(data, list) else [data])}
    others = [text for text in texts if _canonical(_parsed(text)) not in again]
    if said := [text for text in others if as_json(text) not in written]:
        fields = data if isinstance(data, dict) and "text" not in data else {"result": data}
        data = {"text": "\n\n".join(said)} | fields
    return data if isinstance(data, str) else as_json(data)


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
