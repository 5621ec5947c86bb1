"""Run archetypes, baselines and your own graphs on the same tasks, and get a recommendation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from archetypes.extras import require

if TYPE_CHECKING:
    from archetypes.compare.api import compare
    from archetypes.compare.comparison import Comparison
    from archetypes.compare.rebuilding import rebuild
    from archetypes.compare.shipping.shipment import ship
    from archetypes.compare.tasks import Outcome, Score, World

__all__ = ["Comparison", "Outcome", "Score", "World", "compare", "rebuild", "ship"]

_MODULES = {
    "compare": "api",
    "Comparison": "comparison",
    "rebuild": "rebuilding",
    "ship": "shipping.shipment",
}


def __getattr__(name: str) -> Any:
    """On demand, since `archetypes run` needs only the demo world from this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in _MODULES:
        require("compare", "a comparison")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'tasks')}"), name)
