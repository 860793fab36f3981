"""The rules under which an agent is scored. Scores compare only under the same rules."""

from typing import NamedTuple

from dqn.config import FIELDS, Settings
from dqn.values import flag, read_count, read_value, write_value


class Protocol(NamedTuple):
    epsilon: float
    max_frames: int
    noop_max: int
    sticky_actions: float
    frame_skip: int

    @classmethod
    def of(cls, settings: Settings) -> Protocol:
        return cls(
            settings.eval_epsilon,
            settings.eval_max_frames,
            settings.noop_max,
            settings.sticky_actions,
            settings.frame_skip,
        )

    @classmethod
    def read(cls, text: str) -> Protocol:
        """The inverse of `str`."""
        epsilon, max_frames, noop_max, sticky, skip = (word.partition("=")[2] for word in text.split())
        return cls(float(epsilon), read_count(max_frames), int(noop_max), float(sticky), int(skip))

    def changed(self, epsilon: float | str | None, max_frames: int | str | None) -> Protocol:
        """With the user's own values, where given."""
        protocol = self
        for name, value in (("epsilon", epsilon), ("max_frames", max_frames)):
            if value is not None:
                protocol = protocol._replace(**{name: read_value(FIELDS[f"eval_{name}"], value, flag(name))})
        return protocol

    def __str__(self) -> str:
        return " ".join(f"{name}={write_value(value)}" for name, value in self._asdict().items())
