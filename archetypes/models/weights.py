"""Find the GGUF file for a `local:` source, downloading or converting it the first time."""

import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from archetypes.errors import InputError
from archetypes.models import hub
from archetypes.models.convert import check_convertible, convert

# One model twice: the ready file is a third of the size, but some mirrors serve only the second.
_READY_REPO, _CHECKPOINT_REPO = "ggml-org/SmolLM3-3B-GGUF", "HuggingFaceTB/SmolLM3-3B"
_PREFERRED_TYPES = ("q4_k_m", "q4_k", "q4", "q5", "q6", "q8", "")
_CHECKPOINT_SETTINGS = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
)


def find_gguf(source: str | None) -> Path:
    """Return the file for a hub repository, a folder, a `.gguf` path, or the default (None)."""
    try:
        if source is None:
            return _default_model()
        path = Path(source).expanduser()
        if path.is_file():
            return path.resolve()
        if path.is_dir():
            return _from_folder(path.resolve())
        if re.fullmatch(r"\w[\w.-]*/[\w.-]+", source, re.ASCII) and path.suffix != ".gguf":
            return _from_hub(source)
    except OSError as error:
        raise InputError(f"cannot prepare the model in {_cache()}: {error}") from error
    raise InputError(f"{source!r} is not a .gguf file, a folder or a repository (owner/name)")


def _default_model() -> Path:
    if _cached(_CHECKPOINT_REPO).exists():
        return _cached(_CHECKPOINT_REPO)
    try:
        return _from_hub(_READY_REPO)
    except hub.Refused:
        return _from_hub(_CHECKPOINT_REPO)


def _from_folder(folder: Path) -> Path:
    if name := _best_gguf([path.name for path in folder.iterdir()]):
        return folder / name
    shards = sorted(folder.glob("*.safetensors"))
    if not shards:
        raise InputError(f"{folder} holds no .gguf or .safetensors file")
    check_convertible(folder)
    # A checkpoint that is trained further must not be served its old conversion.
    version = repr([(str(path), path.stat().st_mtime_ns) for path in shards])
    target = _cached(f"{folder.name}-{hashlib.sha256(version.encode()).hexdigest()[:12]}")
    with FileLock(f"{target}.lock"):
        if not target.exists():
            _convert(folder, target)
    return target


def _from_hub(repo: str) -> Path:
    target = _cached(repo)
    if target.exists():
        return target
    with FileLock(f"{target}.lock"):
        if not target.exists():  # another process may have made it while we waited
            _fetch(repo, target)
    return target


def _fetch(repo: str, target: Path) -> None:
    sizes, downloads = hub.list_files(repo), target.with_suffix(".download")
    if name := _best_gguf(list(sizes)):
        chosen = {name: sizes[name]}
        hub.announce(repo, chosen, target.parent)
        hub.download(repo, chosen, downloads)
        (downloads / name).replace(target)
    elif shards := {name: sizes[name] for name in sizes if name.endswith(".safetensors")}:
        # The small files come first, so that a model we cannot convert costs no gigabytes.
        settings = {name: sizes[name] for name in sizes if name in _CHECKPOINT_SETTINGS}
        hub.announce(repo, settings | shards, target.parent)
        hub.download(repo, settings, downloads)
        check_convertible(downloads)
        hub.download(repo, shards, downloads)
        _convert(downloads, target)
    else:
        raise InputError(f"{repo} holds no single-file GGUF and no safetensors")
    shutil.rmtree(downloads, ignore_errors=True)


def _convert(folder: Path, target: Path) -> None:
    print(f"Converting the model to 4 bits, once, into {target}", file=sys.stderr)
    partial = target.with_suffix(".partial")
    try:
        convert(folder, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _best_gguf(names: list[str]) -> str | None:
    whole_models = [
        name
        for name in sorted(names)
        if name.endswith(".gguf") and not re.search(r"mmproj|imatrix|-\d+-of-\d+", name)
    ]
    ranked = (name for kind in _PREFERRED_TYPES for name in whole_models if kind in name.lower())
    return next(ranked, None)


def _cached(name: str) -> Path:
    return _cache() / f"{name.replace('/', '--')}.gguf"


def _cache() -> Path:
    root = os.environ.get("ARCHETYPES_CACHE") or user_cache_path("agent-archetypes")
    return Path(root).expanduser().resolve() / "models"
