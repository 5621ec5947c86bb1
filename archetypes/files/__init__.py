"""Readers of the user's tables, workbooks, JSON and YAML."""
