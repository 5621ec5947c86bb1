"""A YAML file that holds a whole comparison. Its paths start from its own folder."""

import os
import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from archetypes.compare.common.results import check_format
from archetypes.compare.common.settings import DATA, HYBRIDS, Entry, Settings, as_list, checked
from archetypes.files.data_files import read_json, read_yaml

FORMAT = 1
_PATHS = ("rules", "out", "baseline", "recording", "router", *DATA)
_CODE = (
    "model",
    "models",
    "role",
    "judge",
    "world",
    "scorer",
    "allow_scorers",
    "tools",
    "graph",
    "middleware",
    "embeddings",
)


def read(source: Any) -> dict[str, Any] | None:
    """The settings that the file gives, or None if it is not such a file: it may hold tasks."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    if path.suffix.lower() not in (".yaml", ".yml") or not _holds_settings(text := read_yaml(path)):
        return None
    values = {key.strip().lower().replace("-", "_"): v for key, v in _typed(path).items()}
    check_format({"format": values.pop("format", None)}, path, FORMAT)
    settings, folder = checked(values, str(path)), path.parent
    if folder.is_relative_to(Path.cwd()):  # so that a shipped module does not name this machine's
        folder = folder.relative_to(Path.cwd())
    if str(folder.resolve()) not in sys.path:
        sys.path.append(str(folder.resolve()))  # for module:attr
    given = _placed({key: getattr(settings, key) for key in settings.model_fields_set}, folder)
    if isinstance(settings.tasks, str):
        given["tasks"] = _in(folder, settings.tasks)
    elif settings.tasks is not None:  # as text, in which the answer 1.50 is not 1.5
        given["tasks"] = next(v for key, v in text.items() if key.strip().lower() == "tasks")
    if settings.agents:
        given["agents"] = [_entry(entry, folder) for entry in settings.agents]
    given |= {key: values[key] for key in ("budget", "max_cost_rise") if key in given}
    return given


def overridden(from_file: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A name in the given `agents` means the file's contestant, with its options and model."""
    merged = from_file | given
    if "roles" in from_file and "roles" in given:
        merged["roles"] = from_file["roles"] | checked({"roles": given["roles"]}).roles
    if given.get("all") and "limit" not in given:
        merged.pop("limit", None)
    if "agents" in from_file and isinstance(given.get("agents"), str | list | tuple):
        known = {each.get("name") or each["archetype"]: each for each in from_file["agents"]}
        merged["agents"] = _picked(as_list(given["agents"]), known)
    return merged


def _picked(names: list[Any], known: dict[str, Any]) -> list[Any]:
    picked: list[Any] = []
    parts = {label: as_list(label) for label in known}  # a flag splits a label at its commas
    while names:
        fitting = [label for label, each in parts.items() if each and names[: len(each)] == each]
        if label := max(fitting, key=lambda label: len(parts[label]), default=None):
            entry, names = known[label], names[len(parts[label]) :]
        else:
            first, *names = names
            entry = known.get(first, first) if isinstance(first, str) else first
        if entry not in picked:
            picked.append(entry)
    return picked


def _holds_settings(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    keys = {str(key).strip().lower() for key in data}
    if "question" in keys or (keys & {"turns", "user"} and "tasks" not in keys):
        return False
    others = [name for name in Settings.model_fields if name != "tasks"]
    return isinstance(data.get("tasks"), str) or any(
        get_close_matches(key, others, cutoff=0.85) for key in keys
    )


def _typed(path: Path) -> dict[str, Any]:
    return {str(key): value for key, value in read_yaml(path, typed=True).items()}


def _entry(entry: Entry, folder: Path) -> dict[str, Any]:
    given = {key: getattr(entry, key) for key in entry.model_fields_set}
    # The label stays as it was written, wherever the command is run from.
    label = {"name": entry.graph} if isinstance(entry.graph, str) and not entry.name else {}
    members = {k: [_entry(each, folder) for each in given[k]] for k in HYBRIDS if given.get(k)}
    return _placed(given | label, folder) | members


def _placed(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    def place(key: str, value: Any) -> Any:
        if key in ("options", "select", "role") and isinstance(value, dict):
            return _placed(value, folder)
        if key == "roles" and isinstance(value, dict):
            return {name: place("role", each) for name, each in value.items()}
        if isinstance(value, list):
            return [place(key, each) for each in value]
        if not isinstance(value, str):
            return value
        if key == "groups":
            return read_json(_in(folder, value))
        is_code = (key in _CODE or key.endswith("_model")) and ".py:" in value
        is_schemas = key == "tools" and value.lower().endswith(".json")
        return _in(folder, value) if key in _PATHS or is_code or is_schemas else value

    return {key: place(key, value) for key, value in values.items()}


def _in(folder: Path, path: str) -> str:
    return str(folder / (Path(path).expanduser() if path.startswith("~/") else path))
