"""Run archetypes, baselines and your own graphs on the same tasks, and get a recommendation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from archetypes.extras import require

if TYPE_CHECKING:
    from archetypes.compare.api.comparing import compare
    from archetypes.compare.api.comparison import Comparison
    from archetypes.compare.api.rebuilding import rebuild
    from archetypes.compare.common.tasks import Outcome, Score, World
    from archetypes.compare.shipping.shipment import ship

__all__ = ["Comparison", "Outcome", "Score", "World", "compare", "rebuild", "ship"]

_MODULES = {
    "compare": "api.comparing",
    "Comparison": "api.comparison",
    "rebuild": "api.rebuilding",
    "ship": "shipping.shipment",
}


def __getattr__(name: str) -> Any:
    """On demand, since `archetypes run` needs only the demo world from this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in _MODULES:
        require("compare", "a comparison")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'common.tasks')}"), name)
