"""Say which extra to install, before any work is done that would fail without it."""

from importlib.util import find_spec

from archetypes.errors import InputError

MODULES = {
    "code": ("pydantic_monty",),
    "compare": ("filelock", "genai_prices", "jinja2", "matplotlib", "numpy", "openpyxl", "scipy"),
    "local": ("filelock", "gguf", "huggingface_hub", "ml_dtypes", "safetensors", "xllamacpp"),
    "ray": ("ray",),
    "semantic": ("faiss", "fastembed"),
}


def is_installed(extra: str, *modules: str) -> bool:
    return all(map(find_spec, modules or MODULES[extra]))


def require(extra: str, needed_by: str, *modules: str, otherwise: str = "") -> None:
    """`modules` are those of the extra that are needed, if not all are."""
    if not is_installed(extra, *modules):
        raise InputError(
            f'{needed_by} needs the "{extra}" extra: run pip install ".[{extra}]" in your clone '
            f"of agent-archetypes{otherwise and f', or {otherwise}'}"
        )
