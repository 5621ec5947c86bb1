"""Reads a stored comparison in the folder `comparison`."""

import json
from pathlib import Path


def rows(name):
    return [json.loads(line) for line in Path("comparison", name).read_bytes().splitlines()]


def rounded(data):
    return json.loads(json.dumps(data), parse_float=lambda text: round(float(text), 9))


def with_keys_of(old, new):
    """A summary may gain keys, and must keep each that it had."""
    return {key: with_keys_of(old[key], new[key]) for key in old} if isinstance(old, dict) else new
