"""The error and the warnings that users meet."""


class InputError(ValueError):
    """The input cannot be used as given. The message names the cause and the remedy."""


class DataWarning(UserWarning):
    """The data can be fitted, but something about them may mislead the graph."""


class ConvergenceWarning(UserWarning):
    """The chains disagree, or were too short."""
