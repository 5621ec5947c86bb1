"""Keep keys, passwords and this machine's folders out of what a comparison prints and stores."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from archetypes.secrets import hide_keys, scrub

_SECRET_PARAMETER = re.compile(r"key|token|secret|passw|sig|auth|code", re.IGNORECASE)


def public_url(url: str | None) -> str | None:
    """The URL without its user, password and query."""
    if url is None:
        return None
    return re.sub(r"(?<=://)[^/]*@", "", re.split("[?#]", url)[0])


def without_folders(value: Any) -> Any:
    """Each absolute path among these settings starts from the current folder, or is only a name."""

    def shortened(text: str) -> str:
        prefix = "local:" if text.startswith("local:") else ""
        path = Path(text.removeprefix(prefix))
        # `/no_think` and `/api/v1` are no paths.
        if not (path.is_absolute() and len(path.parts) > 2 and os.path.isdir(path.parent)):  # noqa: PTH112
            return text
        is_near = path.is_relative_to(here := Path.cwd()) and here != here.parent
        return prefix + str(path.relative_to(here) if is_near else path.name)

    return _mapped(value, shortened)


def secrets_in(url: str | None) -> list[str]:
    try:
        parts = urlsplit(url or "")
    except ValueError:  # it is refused when its model is loaded
        return []
    password = parts.password or ""
    keys = [value for name, value in parse_qsl(parts.query) if _SECRET_PARAMETER.search(name)]
    return [password, unquote(password), *keys]


def redact(value: Any, secrets: list[str]) -> Any:
    """A copy of JSON-like data with these secrets, the environment's and vendors' keys hidden."""
    texts: list[str] = []
    _mapped(value, texts.append, keys_too=True)
    # Most data holds no secret, and one search of all its text is much quicker than one of each.
    joined = "\n".join(texts)
    is_clean = hide_keys(joined, secrets) == joined

    def hide(text: str) -> str:
        # Half of a surrogate pair, which JSON allows, cannot be written as UTF-8.
        return (text if is_clean else hide_keys(text, secrets)).encode(errors="replace").decode()

    return _mapped(value, hide, keys_too=True)


def redact_run(run: Any, secrets: list[str]) -> Any:
    """Like `redact`, and the run's errors also lose the credentials that they quote."""
    run = redact(run, secrets)
    for ending in (run, *run.get("dialogue", ())):
        if ending["reason"]:
            ending["reason"] = scrub(ending["reason"])
    for step in run["steps"]:
        if not step["ok"] and step["result"]:
            step["result"] = scrub(step["result"])
    return run


def _mapped(value: Any, change: Callable[[str], Any], keys_too: bool = False) -> Any:
    if isinstance(value, Mapping):
        keys = _mapped(list(value), change) if keys_too else value
        return dict(zip(keys, _mapped(list(value.values()), change, keys_too), strict=True))
    if isinstance(value, list | tuple):
        return [_mapped(item, change, keys_too) for item in value]
    return change(value) if isinstance(value, str) else value
