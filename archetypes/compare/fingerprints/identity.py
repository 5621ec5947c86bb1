"""Tell whether live objects, such as a notebook's tools and graphs, are the same as last time.

They have no file to compare, so this walks all that they hold: code, closures and the globals
that the user's own functions name.
"""

import hashlib
import logging
import sys
import sysconfig
import threading
from collections.abc import Iterator, Mapping
from copyreg import dispatch_table
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore

from archetypes.compare.fingerprints.digests import PACKAGES, of_code
from archetypes.kit import parameters_of
from archetypes.models import ScriptedModel

_MAX_OBJECTS = 1_000_000
_PLAIN = (str, bytes, int, float, type(None))
# A run changes these, or they lead to everything else in the process.
_NOT_ENTERED = (BaseCheckpointSaver, BaseStore, logging.Logger, threading.Thread, ModuleType)
_SHOWN_TO_MODELS = ("__doc__", "__pydantic_fields__")
_INSTALLED = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib")), *map(str, PACKAGES))


def identity(value: Any) -> str:
    """Equal for equal objects, also in another process. When in doubt, it differs."""
    total = hashlib.sha256()
    for count, each in enumerate(reachable(value), 1):
        if count == _MAX_OBJECTS:
            return uuid4().hex
        total.update(ascii(_own_part(each)).encode())
    return total.hexdigest()


def reachable(value: Any) -> Iterator[Any]:
    """The value and what it holds, depth first."""
    waiting, seen = [value], {}
    for _ in range(_MAX_OBJECTS):
        if not waiting:
            return
        yield (each := waiting.pop())
        if not isinstance(each, _PLAIN) and id(each) not in seen:
            seen[id(each)] = each  # held, so that no other object takes its id
            waiting += reversed(_held_by(each))


def _own_part(value: Any) -> Any:
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, CodeType):
        return value.co_code, value.co_names
    if isinstance(value, ModuleType):
        file = getattr(value, "__file__", None)
        return of_code(Path(file)) if file and not file.startswith(_INSTALLED) else value.__name__
    if isinstance(value, type | FunctionType):
        return value.__qualname__
    return type(value).__qualname__, len(value) if type(value) in (list, tuple, dict) else None


def _held_by(value: Any) -> list[Any]:
    match value:
        case BaseChatModel():
            # Its other fields are clients and callbacks.
            fields = {name: getattr(value, name) for name in type(value).model_fields}
            if isinstance(value, ScriptedModel):  # its script and its log change as it is used
                del fields["replies"], fields["requests"]
            settings = [item for item in fields.items() if _is_setting(item[1])]
            listed = {name: each for name, each in value.asdict().items() if name != "_type"}
            return [settings, listed, type(value)]
        case BaseTool():
            own = {name: getattr(value, name) for name in type(value).model_fields}
            return [own | {"args_schema": parameters_of(value)}, type(value)]
        case CompiledStateGraph():
            made = value.builder
            nodes = {name: (node.runnable, node.ends) for name, node in made.nodes.items()}
            return [nodes, made.edges, made.waiting_edges, made.branches, value.config]
        case set() | frozenset():
            return sorted(value, key=repr)
        case Mapping():
            return [part for item in value.items() for part in item]
        case list() | tuple():
            return [*value, *getattr(value, "__dict__", {}).values()]
        case MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case FunctionType():
            return _used_by(value)
        case CodeType():
            return list(value.co_consts)
        case type():
            return _defined_in(value)
    return [] if isinstance(value, _NOT_ENTERED) else [_state_of(value), type(value)]


def _is_setting(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_setting, value))
    return isinstance(value, (*_PLAIN, dict))


def _state_of(value: Any) -> Any:
    """What pickle would save, which reaches into arrays, dates and slots too."""
    try:
        parts = dispatch_table.get(type(value), lambda it: it.__reduce_ex__(4))(value)
        if isinstance(parts, str):
            return [parts, getattr(value, "__dict__", None)]
        return [*parts[1:3], *(list(items or ()) for items in parts[3:5])]
    except Exception:  # a lock or a connection
        return getattr(value, "__dict__", None)


def _defined_in(kind: type) -> list[Any]:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    if kind.__module__ in sys.stdlib_module_names or file.startswith(_INSTALLED):
        return []
    # Python's and pydantic's own notes on a class differ from one process to the next.
    return [*kind.__bases__] + [
        (name, each)
        for name, each in vars(kind).items()
        if isinstance(each, FunctionType) or name[:2] != "__" or name in _SHOWN_TO_MODELS
    ]


def _used_by(function: FunctionType) -> list[Any]:
    used: list[Any] = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        try:
            used.append(cell.cell_contents)
        except ValueError:  # a variable that was never set
            continue
    if not function.__code__.co_filename.startswith(_INSTALLED):
        code = [each for each in reachable(function.__code__) if isinstance(each, CodeType)]
        names = dict.fromkeys(name for each in code for name in each.co_names)
        used += [function.__code__, *(function.__globals__.get(name) for name in names)]
    return used
