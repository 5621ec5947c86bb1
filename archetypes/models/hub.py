"""Downloads from the Hugging Face hub, with errors of one line."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import hf_hub_download, model_info
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
)
from huggingface_hub.utils.tqdm import tqdm
from rich import progress
from rich.console import Console
from rich.filesize import decimal

from archetypes.errors import InputError, ModelError

_OTHER_WAYS = (
    "Other ways to give a model: --model local:PATH (a .gguf file or a folder), "
    "--model openai:NAME --base-url URL, --model provider:name, or --model module:attr"
)


class Refused(InputError):
    """The hub answered, but has no such repository or will not serve it."""


def list_files(repo: str) -> dict[str, int]:
    """Return the size of each file at the top of a repository."""
    with _explained(repo):
        files = model_info(repo, timeout=10, files_metadata=True).siblings or []
    return {f.rfilename: f.size or 0 for f in files if re.fullmatch(r"\w[\w.+ -]*", f.rfilename)}


def progress_bar() -> progress.Progress:
    """Of bytes. It is drawn only in a terminal, and leaves nothing behind."""
    console = Console(stderr=True)
    columns = (progress.BarColumn(24), progress.DownloadColumn(), progress.TimeRemainingColumn())
    return progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_interactive
    )


def announce(repo: str, sizes: Mapping[str, int], folder: Path) -> None:
    size = f": {decimal(sum(sizes.values()))}" if all(sizes.values()) else ""
    print(f"Downloading {repo}{size}, into {folder}", file=sys.stderr)


def download(repo: str, sizes: Mapping[str, int], folder: Path) -> None:
    """Fetch the files that neither `folder` nor Hugging Face's own cache has."""
    bar = progress_bar()
    whole, done = bar.add_task("", total=sum(sizes.values()) or None), 0

    class Reporter(tqdm):
        """In place of the client's own bars, of which it leaves two behind for each file."""

        def __init__(self, **given: Any) -> None:
            super().__init__(**given | {"disable": True})
            self._written = self._received = given.get("initial", 0)

        def update(self, n: Any = 1) -> None:
            self._written += n
            bar.update(whole, completed=done + max(self._written, self._received))

        def update_transfer(self, n: int) -> None:
            self._received += n
            self.update(0)

        def set_transfer_postfix_str(self, *_: Any, **__: Any) -> None:
            """The client calls it on a bar that has `update_transfer`."""

    with _explained(repo), bar:
        for name, size_in_bytes in sizes.items():
            hf_hub_download(repo, name, local_dir=folder, tqdm_class=Reporter)
            done += size_in_bytes


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    """Replace the client's errors, whose text runs to many lines and may hold a signed URL."""
    try:
        yield
    except HFValidationError:
        raise InputError(f"{repo!r} is not a valid repository name") from None
    except (httpx2.HTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled) as error:
        cause = error.__cause__ if isinstance(error, LocalEntryNotFoundError) else error
        if not isinstance(cause, HfHubHTTPError):
            raise ModelError(
                f"cannot reach the hub to download {repo} ({type(cause).__name__}). {_OTHER_WAYS}"
            ) from None
        if (status := cause.response.status_code) in (401, 403, 404):
            raise Refused(
                f"the hub has no {repo} or will not serve it (HTTP {status}); "
                f"a private or gated model needs HF_TOKEN. {_OTHER_WAYS}"
            ) from None
        raise ModelError(f"cannot download {repo}: HTTP {status}. {_OTHER_WAYS}") from None
