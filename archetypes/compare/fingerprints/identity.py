"""Tell whether live objects, such as a notebook's tools and graphs, are the same as last time.

They have no file to compare, so this walks all that they hold: code, closures and the globals
that the user's own functions name.
"""

import hashlib
import logging
import re
import sysconfig
import threading
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore

from archetypes.compare.fingerprints.digests import PACKAGES, of_code
from archetypes.kit.tools import parameters_of

_MAX_OBJECTS = 1_000_000
_PLAIN = (str, bytes, int, float, type(None), PurePath, re.Pattern)
# A run changes these, or they lead to everything else in the process.
_NOT_ENTERED = (BaseCheckpointSaver, BaseStore, logging.Logger, threading.Thread, ModuleType)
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
    if isinstance(value, re.Pattern):
        return value.pattern, value.flags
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
            settings = [
                (name, each)
                for name, each in vars(value).items()
                if name in type(value).model_fields and isinstance(each, (*_PLAIN, dict))
            ]
            return [settings, value._identifying_params, type(value)]
        case BaseTool():
            own = {name: getattr(value, name) for name in type(value).model_fields}
            return [own | {"args_schema": parameters_of(value)}, type(value)]
        case CompiledStateGraph():
            made = value.builder
            nodes = {name: (node.runnable, node.ends) for name, node in made.nodes.items()}
            return [nodes, made.edges, made.waiting_edges, made.branches, value.config]
        case Mapping():
            return [part for item in value.items() for part in item]
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return sorted(value, key=repr)
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case FunctionType():
            return _used_by(value)
        case CodeType():
            return list(value.co_consts)
        case type():
            methods = [each for each in vars(value).values() if isinstance(each, FunctionType)]
            return [method for method in methods if _is_users(method)]
    if isinstance(value, _NOT_ENTERED):
        return []
    return [getattr(value, "__dict__", None), type(value)]


def _used_by(function: FunctionType) -> list[Any]:
    used: list[Any] = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        try:
            used.append(cell.cell_contents)
        except ValueError:  # a variable that was never set
            continue
    if _is_users(function):
        code = [each for each in reachable(function.__code__) if isinstance(each, CodeType)]
        names = dict.fromkeys(name for each in code for name in each.co_names)
        used += [function.__code__, *(function.__globals__.get(name) for name in names)]
    return used


def _is_users(function: FunctionType) -> bool:
    return not function.__code__.co_filename.startswith(_INSTALLED)
