"""A contestant's `roles`, with each model as a choice that can be priced and fingerprinted."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel

from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.errors import InputError
from archetypes.kit import Role


class RoleChoices:
    """`shared` has the comparison's models by role. The contestant's `own` win over them."""

    def __init__(self, own: Any, shared: Mapping[str, Any], default: ModelChoice) -> None:
        if not isinstance(own, Mapping):
            raise InputError("`roles` maps a role's name to a model, or to `model` and `prompt`")
        self.models: dict[str, ModelChoice] = {}
        self.fields: dict[str, dict[str, Any]] = {}  # all but the model
        for name in sorted({*shared, *own}, key=str):
            fields = fields_of(shared.get(name)) | fields_of(own.get(name))
            model, base_url = fields.pop("model", None), fields.pop("base_url", None)
            if not isinstance(model, str | BaseChatModel | None):
                raise InputError(f"role {name} needs a chat model or its name, not {model!r}")
            if model is not None or base_url:
                self.models[name] = default.other(model, base_url)
            self.fields[name] = fields

    def loaded(self, load: Callable[[ModelChoice], Any]) -> dict[str, dict[str, Any]]:
        """As `build(roles=...)` takes them."""
        models = {name: {"model": load(choice)} for name, choice in self.models.items()}
        return {name: fields | models.get(name, {}) for name, fields in self.fields.items()}


def fields_of(given: Any) -> dict[str, Any]:
    fields = vars(given) if isinstance(given, Role) else given
    fields = fields if isinstance(fields, Mapping) else {"model": fields}
    return {name: value for name, value in fields.items() if value is not None}
