"""The errors that the command line prints as a message, without a traceback."""


class UserError(ValueError):
    """A mistake in what was asked for. The message names the cause and the mend. Exit status 2."""


class RunError(RuntimeError):
    """A run that was properly asked for could not go on. Exit status 1."""


class Diverged(ArithmeticError):
    """The loss or the weights are no longer finite."""
