"""The scorers that only the bundled suite uses."""
