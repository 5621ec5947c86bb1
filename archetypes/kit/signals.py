"""The ways in which work is cut short. None of them leaves the graph."""


class Unusable(ValueError):
    """The model's reply cannot be used. The message goes back to the model, which tries again."""


class Stop(Exception):
    """The turn ends as `stopped`. The message is the reason."""


class NoUsableReply(Stop):
    """The model was asked again as often as allowed."""


class Jump(Exception):
    """Middleware has taken the turn elsewhere: to "end", "model" or "tools"."""

    def __init__(self, target: str, middleware: str) -> None:
        super().__init__(target, middleware)
        self.target = target
        self.middleware = middleware
