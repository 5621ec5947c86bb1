"""Writes a recipe as Python. Whatever came from a user or a folder is only ever a literal."""

import json
import keyword
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pprint import pformat
from typing import Any, NamedTuple

from archetypes import registry
from archetypes.compare.common.redaction import without_folders
from archetypes.compare.common.wording import count
from archetypes.compare.contestants.recipes import Recipe
from archetypes.kit import Limits
from archetypes.secrets import HIDDEN

_WIDTH = 88
_REST = "**"  # among a call's named arguments: a mapping that overrides them
_PARAMETERS = ("system_prompt", "middleware", "checkpointer", "by")
_HELPERS = "archetypes.compare.shipped"
_FILL_IN = """\
def fill_in(what):
    raise NotImplementedError(f"Replace this call of fill_in with {what}")
"""


class Module(NamedTuple):
    """`files` go beside the code, by name. `to_fill_in` is what the user still has to do."""

    about: str
    code: str
    files: dict[str, str]
    to_fill_in: list[str]


def module_for(recipe: Recipe, shared: Mapping[str, Any], about: str, stem: str | None) -> Module:
    """`shared` has the tools and the system prompt. `stem` begins the names of the other files.

    With None it is for the report: it needs no other file, and names no folder of this machine.
    """
    return _Writer(stem).module(recipe, shared, about)


class _Writer:
    def __init__(self, stem: str | None) -> None:
        self._stem = stem
        self._imports: dict[str, set[str]] = {}
        self._models: dict[str, str] = {}  # the constant's name, by the code that makes it
        self._reads_files = False
        self._routers: list[str] = []
        self._files: dict[str, str] = {}
        self._missing: list[str] = []  # without these it cannot be built
        self._gaps: list[str] = []  # without these it is not what was measured

    def module(self, recipe: Recipe, shared: Mapping[str, Any], about: str) -> Module:
        options = dict(recipe.get("options", {}))
        prompt = options.pop("system_prompt", shared["system_prompt"])
        outermost = {"checkpointer": "checkpointer"} if _pauses(recipe) else {}
        agent = self._agent(recipe | {"options": options}, outermost | {_REST: "options"})
        tools, prompt = self._tools(shared["tools"]), self._value(prompt)
        notes = [about, shared.get("unrecorded")]
        if others := shared["other_prompts"]:
            notes.append(f"{count(others, 'task')} had another system prompt; `build` takes one.")
        if shared["tools"]["names"] or shared["tools"]["data"] or self._reads_files:
            notes.append("Paths start from the folder in which the comparison was run.")
        warnings = [
            _call(self._use("warnings", "warn"), [_text(f"Fill in {gap}. Then delete this line.")])
            for gap in dict.fromkeys(self._gaps)
        ]
        constants = [f"{name} = {code}" for code, name in self._models.items()]
        constants += [f"TOOLS = {tools}", f"SYSTEM_PROMPT = {prompt}", *self._routers, *warnings]
        takes = "model=MODEL, " * bool(self._models) + "tools=TOOLS, system_prompt=SYSTEM_PROMPT"
        if outermost:  # a pause cannot be resumed without one
            takes += ", checkpointer=CHECKPOINTER"
            saver = self._use("langgraph.checkpoint.memory", "InMemorySaver")
            constants.append(f"CHECKPOINTER = {saver}()  # its threads end with the process")
        signature = _group("def build(", [*takes.split(", "), "middleware=()", "**options"], "):")
        body = f"return {agent}"
        sections = [
            "\n".join(_comment(note) for note in notes if note) + "\n\n" + self._import_lines(),
            *([_FILL_IN.rstrip()] if self._missing else []),
            "\n".join(constants),
            f"{signature}\n{textwrap.indent(body, '    ')}",
            "agent = build()\n",
        ]
        to_fill_in = list(dict.fromkeys([*self._missing, *self._gaps]))
        return Module(about, "\n\n\n".join(sections), self._files, to_fill_in)

    def _agent(self, recipe: Recipe, more: Mapping[str, str]) -> str:
        usual = asdict(Limits())
        own = {k: _number(v) for k, v in recipe["limits"].items() if v != usual.get(k)}
        limits = {"limits": _call(self._use("archetypes", "Limits"), [], own)}
        if "hybrid" in recipe:
            return self._hybrid(recipe, limits, more)
        given = dict(recipe["options"])
        prompt = self._value(given.pop("system_prompt")) if "system_prompt" in given else None
        shared = {"system_prompt": prompt or "system_prompt", **limits}
        model = self._value(recipe["model"])
        middleware = given.pop("middleware", [])
        if isinstance(middleware, str):
            middleware = [name.strip() for name in middleware.split(",")]
        middleware = [
            _call(self._use(_HELPERS, "load_middleware"), [self._value(each)])
            for each in (middleware if isinstance(middleware, list) else [middleware])
        ]
        if recipe["select"]:
            selection = {"model": model} | {k: self._value(v) for k, v in recipe["select"].items()}
            middleware.append(
                _call(self._use("archetypes.selection", "ToolSelection"), [], selection)
            )
        options = {name: self._value(value) for name, value in given.items()}
        if rules := recipe["rules"]:
            options["rules"] = file = self._value(rules["file"])
            self._reads_files |= not rules["is_filtered"]
            if rules["is_filtered"]:
                options["rules"] = _call(self._use(_HELPERS, "bundled_rules"), [file, "tools"])
        if recipe["archetype"] == "reflex" and isinstance(fallback := given.get("fallback"), str):
            its = {key: options.pop(key) for key in ("roles", "small_model") if key in options}
            options["fallback"] = _call(self._builder(fallback), [model, "tools"], shared | its)
        options["middleware"] = (
            _group("[", [*middleware, "*middleware"], "]") if middleware else "middleware"
        )
        options |= more
        if source := recipe["graph"] or recipe["baseline"]:
            helper = self._use(_HELPERS, "own_graph" if recipe["graph"] else "baseline")
            return _call(helper, [self._value(source), model, "tools"], shared | options)
        return _call(self._builder(recipe["archetype"]), [model, "tools"], shared | options)

    def _hybrid(self, recipe: Recipe, limits: dict[str, str], more: Mapping[str, str]) -> str:
        members = {label: self._agent(member, {}) for label, member in recipe["members"].items()}
        if recipe["hybrid"] == "cascade":
            agents = _group("[", list(members.values()), "]")
            return _call(self._use("archetypes.hybrids", "cascade"), [agents], {**limits, **more})
        number = str(len(self._routers) + 1) if self._routers else ""
        self._routers.append(f"ROUTER{number} = {self._router(recipe['router'], number)}")
        agents = _group("{", [f"{_text(label)}: {code}" for label, code in members.items()], "}")
        route = self._use("archetypes.hybrids", "route")
        return _call(route, [agents], {"by": f"ROUTER{number}", **limits, **more})

    def _router(self, saved: Mapping[str, Any], number: str) -> str:
        router = self._use("archetypes.hybrids", "Router")
        if self._stem is None:
            return _call(router, [repr(saved[part]) for part in ("choices", "base", "weights")])
        file = f"{self._stem}.router{number}.json"
        self._files[file] = json.dumps(saved, ensure_ascii=False) + "\n"
        return f"{router}.load({self._use('pathlib', 'Path')}(__file__).with_name({_text(file)}))"

    def _builder(self, archetype: str) -> str:
        if registry.get(archetype).builder == f"archetypes.{archetype}:build":
            return f"{self._use('archetypes', archetype)}.build"
        return f"{self._use('archetypes', 'registry')}.get({_text(archetype)}).build"

    def _tools(self, tools: Mapping[str, Any]) -> str:
        if gap := tools["missing"]:
            reads = f" (those that only read: {', '.join(tools['read_only'])})"
            self._gaps.append(f"TOOLS: add {gap}{reads * bool(tools['read_only'])}")
        if not (tools["names"] or tools["data"]):
            return "[]"
        flags = tools["data"] | ({"read_only": tools["read_only"]} if tools["read_only"] else {})
        return _call(
            self._use(_HELPERS, "load_tools"),
            [self._value(name) for name in tools["names"]],
            {name: self._value(value) for name, value in flags.items()},
        )

    def _value(self, value: Any) -> str:
        if isinstance(value, str):
            if HIDDEN in value:
                self._gaps.append(f"the secrets that stand as {HIDDEN}, from the environment")
            self._reads_files |= ".py:" in value
            return _text(value if self._stem else without_folders(value))
        if isinstance(value, list):
            return _group("[", [self._value(each) for each in value], "]")
        if not isinstance(value, dict):
            return _number(value)
        if "items" in value:
            pairs = [f"{_text(key)}: {self._value(each)}" for key, each in value["items"].items()]
            return _group("{", pairs, "}")
        if "missing" in value:
            self._missing.append(value["missing"])
            code = _call("fill_in", [_text(value["missing"])])
            return self._model(code) if value["missing"].startswith("the model ") else code
        if value["was_cut"]:
            self._gaps.append("the login or query of the model's base URL, from the environment")
        given = [self._value(each) for each in (value["model"], value["base_url"]) if each]
        return self._model(_call(self._use("archetypes.models", "resolve"), given))

    def _model(self, code: str) -> str:
        name = f"MODEL_{len(self._models) + 1}" if self._models else "MODEL"
        name = self._models.setdefault(code, name)
        return "model" if name == "MODEL" else name

    def _use(self, module: str, name: str) -> str:
        self._imports.setdefault(module, set()).add(name)
        return name

    def _import_lines(self) -> str:
        groups: dict[bool, list[str]] = {False: [], True: []}
        for module, names in sorted(self._imports.items()):
            line = f"from {module} import {', '.join(sorted(names))}"
            groups[module.startswith("archetypes")].append(line)
        return "\n\n".join("\n".join(lines) for lines in groups.values() if lines)


def _pauses(recipe: Recipe) -> bool:
    options = recipe.get("options", {})
    own = options.get("approve_writes") or options.get("review_plan")
    return bool(own) or any(map(_pauses, recipe.get("members", {}).values()))


def _call(function: str, arguments: Sequence[str], named: Mapping[str, str] | None = None) -> str:
    """With `_REST`, what is no parameter of `build` goes into a mapping that it may override."""
    plain, mapped = [], []
    for name, code in (named or {}).items():
        is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        if name == _REST:
            mapped.append(f"**{code}")
        elif is_plain and (_REST not in (named or ()) or name in _PARAMETERS):
            plain.append(f"{name}={code}")
        else:
            mapped.append(f"{_text(name)}: {code}")
    return _group(
        f"{function}(", [*arguments, *plain, *[_group("**{", mapped, "}")] * bool(mapped)], ")"
    )


def _group(opening: str, items: Sequence[str], closing: str) -> str:
    line = f"{opening}{', '.join(items)}{closing}"
    if len(line) <= _WIDTH - 8 and "\n" not in line:
        return line
    if opening.endswith("(") and len(items) == 1 and items[0].startswith("(\n"):
        return opening[:-1] + items[0]  # a long text brings its own brackets
    inside = textwrap.indent("".join(f"{item},\n" for item in items), "    ")
    return f"{opening}\n{inside}{closing}"


def _text(text: str) -> str:
    """`pformat` escapes every line break, and cuts a long text into adjacent literals."""
    pieces = [line.strip() for line in pformat(str(text), width=_WIDTH - 8).split("\n")]
    if len(pieces) == 1:
        return pieces[0]
    return "(\n    " + "\n    ".join(pieces)[1:-1] + "\n)"


def _number(value: Any) -> str:
    if isinstance(value, int | None) or math.isfinite(value):
        return repr(value)
    return f"float('{value}')"


def _comment(text: str) -> str:
    printable = "".join(char if char.isprintable() else " " for char in text)
    # Python would obey a "coding:" in the first two lines.
    printable = printable.replace("coding:", "coding :").replace("coding=", "coding =")
    return textwrap.fill(printable, _WIDTH, initial_indent="# ", subsequent_indent="# ")
