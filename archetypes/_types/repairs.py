"""Mends the shape of a typed reply, where it can be read in only one way."""

import re
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from archetypes._types.json_text import DECODER, can_be_sent, to_json


def decoded(value: Any) -> Any:
    """An object, list or null that was given as a JSON string, as Claude may in a tool call."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[", "null")):
        with suppress(ValueError, RecursionError):
            return data if can_be_sent(data := DECODER.decode(value)) else value
    return value


def with_fitting_fields(model: type[BaseModel], data: dict[str, Any]) -> dict[str, Any]:
    """Each value in the form that its field takes. A null that it does not take is left out."""
    fields, fitted = _fields_by_key(model), dict(data)
    for key in data.keys() & fields.keys():
        kinds = _arms(fields[key].annotation)
        fitted[key] = _fitted(data[key], kinds)
        if fitted[key] is None and not {NoneType, Any, object}.intersection(kinds):
            del fitted[key]
    return fitted


def as_a_whole(model: type[BaseModel], data: dict[str, Any]) -> dict[str, Any]:
    """A reply under one key that means nothing, or one that is just an item of one of its lists."""
    own = _fields_by_key(model).keys()
    items = {
        name: item
        for name, field in model.model_fields.items()
        for item in _item_kinds(_arms(field.annotation))
        if isinstance(item, type) and issubclass(item, BaseModel)
    }
    known = set(own).union(*map(_fields_by_key, items.values()))
    if len(data) == 1 and not known & data.keys():
        (inner,) = map(decoded, data.values())
        data = inner if isinstance(inner, dict) else data
    given = known & data.keys()
    lists = [name for name, item in items.items() if _has_the_keys_of(item, given)]
    return {lists[0]: [data]} if len(lists) == 1 and given - own else data


def _has_the_keys_of(model: type[BaseModel], keys: set[str]) -> bool:
    fields = _fields_by_key(model)
    given = {id(fields.get(key)) for key in keys}
    return keys <= fields.keys() and all(id(f) in given for f in fields.values() if f.is_required())


def _fitted(value: Any, kinds: list[Any]) -> Any:
    if Any in kinds or object in kinds:
        return value
    value = value if str in kinds else decoded(value)
    items = _item_kinds(kinds)
    if isinstance(value, list):
        return [_fitted(item, items) for item in value] if items else value
    others = {kind for kind in kinds if kind is not NoneType and get_origin(kind) is not list}
    if others == {str} and isinstance(value, bool | dict):
        return to_json(value)
    # "a, b" could be one item or two, and "" one or none.
    is_unclear = isinstance(value, str) and not re.fullmatch(r"[^,\[\n]+", value)
    if items and not others and value is not None and not is_unclear:
        return [_fitted(value, items)]
    return value


def _arms(kind: Any) -> list[Any]:
    if get_origin(kind) is Annotated:
        return _arms(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [arm for each in get_args(kind) for arm in _arms(each)]
    return [kind]


def _item_kinds(kinds: list[Any]) -> list[Any]:
    return [arm for kind in kinds if get_origin(kind) is list for arm in _arms(get_args(kind)[0])]


@cache
def _fields_by_key(model: type[BaseModel]) -> dict[str, FieldInfo]:
    return {
        key: field
        for name, field in model.model_fields.items()
        for key in (name, *getattr(field.validation_alias, "choices", [field.validation_alias]))
        if isinstance(key, str)
    }
