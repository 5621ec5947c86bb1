"""What a tool's result says, and whether a quote or a figure is in it."""
