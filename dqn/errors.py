"""The errors that the command line prints as a message, without a traceback."""


class UserError(ValueError):
    """A mistake in what was asked for. The message names the cause and the mend. Exit status 2."""


class RunError(RuntimeError):
    """A run that was properly asked for could not go on. Exit status 1."""


class Diverged(ArithmeticError):
    """The loss or the weights are no longer finite."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped the work. The exit status is 128 plus the signal's number."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number
