"""Ctrl-C and SIGTERM as a request to stop at the end of the round."""

import signal
import threading
from typing import Any

from dqn.errors import Interrupted


class StopRequest:
    """While entered, it notes the first signal in `signal_number`. A second Ctrl-C leaves at once."""

    def __init__(self) -> None:
        self.signal_number = 0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> StopRequest:
        if threading.current_thread() is threading.main_thread():  # No other thread gets signals.
            self._previous = {number: signal.signal(number, self._note) for number in _stop_signals()}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def __bool__(self) -> bool:
        return self.signal_number != 0

    def _note(self, number: int, frame: object) -> None:
        # Schedulers may repeat SIGTERM, and that must not spoil the save.
        if self and number == signal.SIGINT:
            raise Interrupted(number)
        self.signal_number = self.signal_number or number


def _stop_signals() -> list[int]:
    hangup = getattr(signal, "SIGHUP", None)  # The terminal closed; `nohup` asks us to ignore that.
    heeded = [hangup] if hangup and signal.getsignal(hangup) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *heeded]
