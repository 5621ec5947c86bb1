"""pyproject.toml names all that the source imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from archetypes import extras

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
DISTRIBUTIONS = packages_distributions()
# These share a top-level name with another distribution.
SHARING = {
    "langgraph.checkpoint.postgres": "langgraph-checkpoint-postgres",
    "langgraph.store.postgres": "langgraph-checkpoint-postgres",
    "langgraph.checkpoint.sqlite": "langgraph-checkpoint-sqlite",
    "langgraph.store.sqlite": "langgraph-checkpoint-sqlite",
    "langgraph.checkpoint": "langgraph-checkpoint",
    "langgraph.store": "langgraph-checkpoint",
    "langgraph.cache": "langgraph-checkpoint",
    "langgraph.prebuilt": "langgraph-prebuilt",
    "langgraph.": "langgraph",
    "fastmcp": "fastmcp",
}
# The files that may import an extra. Any other gets the base install alone.
MAY_USE = {
    "compare": ("archetypes/compare/", "archetypes/files/workbooks.py"),
    "code": ("archetypes/parts/code/sandbox.py",),
    "local": ("archetypes/models/",),
    "documents": ("shared_tools/_formats/",),
    "web": ("shared_tools/_formats/html.py",),
    "semantic": ("archetypes/selection/",),
    "postgres": ("archetypes/cli/threads.py", "archetypes/compare/logs/sources/checkpoints.py"),
    "mcp": ("shared_tools/mcp.py", "shared_tools/_mcp_"),
    "ray": ("archetypes/compare/running/on_ray.py",),
}


def names(requirements):
    for requirement in map(Requirement, requirements):
        if requirement.name == PROJECT["name"]:
            yield from (name for extra in requirement.extras for name in names(EXTRAS[extra]))
        else:
            yield canonicalize_name(requirement.name)


def distribution_of(module):
    shared = next((name for start, name in SHARING.items() if module.startswith(start)), None)
    return shared or canonicalize_name(DISTRIBUTIONS[module.partition(".")[0]][0])


def imported_by(file):
    own = {"archetypes", "shared_tools", *sys.stdlib_module_names}
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [getattr(node, "module", None) or alias.name for alias in node.names]
            yield from (distribution_of(m) for m in modules if m.partition(".")[0] not in own)


def test_every_import_is_declared_where_its_file_can_count_on_it():
    undeclared = {}
    for file in [*ROOT.glob("archetypes/**/*.py"), *ROOT.glob("shared_tools/**/*.py")]:
        name = file.relative_to(ROOT).as_posix()
        usable = [EXTRAS[extra] for extra, files in MAY_USE.items() if name.startswith(files)]
        declared = {each for group in [PROJECT["dependencies"], *usable] for each in names(group)}
        if missing := set(imported_by(file)) - declared:
            undeclared[name] = missing
    assert undeclared == {}


def test_only_langgraph_is_held_to_the_minor_version_under_test():
    for needed in map(Requirement, [*PROJECT["dependencies"], *EXTRAS["postgres"]]):
        if needed.name.startswith(("langchain", "langgraph")):
            tested = Version(version(needed.name))
            assert tested in needed.specifier, needed
            assert f"{tested.major + 1}.0" not in needed.specifier, needed
            is_held = f"{tested.major}.{tested.minor + 1}" not in needed.specifier
            assert is_held == (needed.name == "langgraph"), needed


def test_a_missing_extra_is_told_by_modules_that_it_installs():
    for extra, modules in extras.MODULES.items():
        assert set(map(distribution_of, modules)) <= set(names(EXTRAS[extra])), extra
