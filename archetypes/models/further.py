"""Models beside the main one, such as a role's: how they are named, and their server."""

from collections.abc import Iterable

from archetypes.errors import InputError


def role_models(given: Iterable[str]) -> dict[str, str]:
    """From `ROLE=MODEL` texts."""
    models: dict[str, str] = {}
    for text in given:
        role, _, spec = (part.strip() for part in str(text).partition("="))
        if not role or not spec:
            raise InputError("give a role as ROLE=MODEL, such as critic=openai:gpt-4o-mini")
        if models.setdefault(role, spec) != spec:
            raise InputError(f"the role {role[:80]!r} is given two models")
    return models


def provider_of(spec: str) -> str:
    prefix, colon, _ = spec.partition(":")
    return prefix if colon or prefix == "local" else "openai"


def server_for(spec: str, main_spec: str, base_url: str | None) -> str | None:
    """A model from the same provider shares the URL."""
    return base_url if provider_of(spec) == provider_of(main_spec) else None
