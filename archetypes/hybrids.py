"""Agents made of other agents."""

from archetypes.kit import as_tool

__all__ = ["as_tool"]
