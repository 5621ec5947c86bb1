"""How middleware cuts a node short."""


class Jump(Exception):
    """Middleware has taken the turn elsewhere: to "end", "model" or "tools"."""

    def __init__(self, target: str, middleware: str) -> None:
        super().__init__(target, middleware)
        self.target = target
        self.middleware = middleware
