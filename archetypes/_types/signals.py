"""The ways in which work is cut short. None of them leaves the graph."""


class Unusable(ValueError):
    """The model's reply cannot be used. The message goes back to the model, which tries again."""


class Stop(Exception):
    """The turn ends as `stopped`. The message is the reason."""


class NoUsableReply(Stop):
    """The model was asked again as often as allowed."""
