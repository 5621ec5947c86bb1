"""Reads turns that an earlier release left unfinished."""
