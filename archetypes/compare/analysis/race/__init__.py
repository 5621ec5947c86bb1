"""A race: its runs as tables, the choice of the next ones, and its verdict."""
