"""Everything that follows from the step count alone, whatever the number of emulators."""

from dqn.config import Settings


class Schedule:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # No update can come before each emulator has a whole n-step transition in the memory.
        self.start = max(settings.learning_starts, settings.envs * (settings.n_step + 1))

    def epsilon(self, step: int) -> float:
        if step < self.start:
            return 1.0
        return _ramp(1.0, self.settings.epsilon_final, step - self.start, self.settings.epsilon_decay_steps)

    def importance(self, step: int) -> float:
        return _ramp(self.settings.importance_start, 1.0, step, self.settings.importance_steps)

    def n_step(self, step: int) -> int:
        return 1 if 0 < self.settings.n_step_until <= step else self.settings.n_step

    def updates(self, step: int) -> int:
        """Updates made in all, by this step."""
        return max(0, step - self.start) // self.settings.update_period

    def target_copies(self, step: int) -> int:
        """Copies to the target network made in all, by this step."""
        period = self.settings.target_period
        return step // period if period else 0


def _ramp(first: float, last: float, done: int, length: int) -> float:
    return last if done >= length else first + (last - first) * done / length
