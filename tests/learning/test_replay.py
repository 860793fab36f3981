import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dqn.config import Settings
from dqn.environments import Outcome
from dqn.learning.replay import Replay
from tests.worlds import CPU

EVENTS = ["on"] * 6 + ["life lost", "game over", "timed out"]


def as_states(stacks):
    """Stacks of frame numbers as pictures, with the number in the first two pixels."""
    states = np.zeros((len(stacks), 4, 84, 84), np.uint8)
    states[:, :, 0, :2] = np.stack(np.divmod(stacks, 256), axis=-1)
    return states


class NaiveMemory:
    """Drives a replay memory, and keeps every whole stack in lists beside it."""

    def __init__(self, settings, replay, rng):
        self.settings, self.replay, self.rng = settings, replay, rng
        self.games, self.current, self.frames = [], [], 0
        self.resume()

    def resume(self):
        self.stacks = [self._push([0] * 4) for _ in range(self.settings.envs)]
        self.current = [self._new_game() for _ in self.stacks]
        self.ended = np.zeros(self.settings.envs, bool)
        self.replay.start_games(as_states(self.stacks))

    def play_round(self):
        count, restarted = self.settings.envs, self.ended
        events = np.where(restarted, "on", self.rng.choice(EVENTS, count))
        actions, rewards = self.rng.integers(18, size=count), self.rng.integers(-3, 4, count) * ~restarted
        for i in range(count):
            before, self.stacks[i] = self.stacks[i], self._push([0] * 4 if restarted[i] else self.stacks[i])
            if restarted[i]:
                self.current[i] = self._new_game()
            else:
                terminal = events[i] == "game over" or (
                    events[i] == "life lost" and self.settings.life_loss_terminal
                )
                self.current[i].append((before, actions[i], np.sign(rewards[i]), terminal, self.stacks[i]))
        flags = [events == name for name in ("game over", "timed out", "life lost")]
        self.replay.store(actions, Outcome(as_states(self.stacks), rewards, *flags), restarted)
        self.ended = flags[0] | flags[1]

    def transitions(self, n_step):
        """By the state's newest frame."""
        expected, gamma = {}, self.settings.discount
        for game in self.games:
            for start, (state, action, *_) in enumerate(game):
                total, discount = 0.0, 1.0
                for _, _, reward, terminal, next_state in game[start : start + n_step]:  # noqa: B007
                    total, discount = total + discount * reward, discount * gamma * (not terminal)
                    if terminal:
                        break
                expected[state[-1]] = (state, next_state, action, total, discount)
        return expected

    def _push(self, stack):
        self.frames += 1
        return [*stack[1:], self.frames]

    def _new_game(self):
        self.games.append([])
        return self.games[-1]


@given(
    envs=st.integers(1, 3),
    n_step=st.integers(1, 4),
    spare_rows=st.integers(0, 6),
    rounds=st.integers(5, 50),
    life_loss_terminal=st.booleans(),
    prioritized=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_it_matches_a_naive_memory_through_endings_wraps_and_resumes(
    envs, n_step, spare_rows, rounds, seed, **more
):
    ring = n_step + 8 + spare_rows
    settings = Settings(
        envs=envs, n_step=n_step, replay_capacity=ring * envs, discount=0.5, batch_size=64, **more
    )
    rng = np.random.default_rng(seed)
    naive = NaiveMemory(settings, Replay(settings, 1_000, CPU), rng)
    for _ in range(rounds):
        if rng.random() < 0.1:
            saved, naive.replay = naive.replay, Replay(settings, 2_000, CPU)
            naive.replay.restore(saved.state())
            naive.replay.used_frames.copy_(saved.used_frames)
            naive.resume()
        naive.play_round()

    length = rng.choice([1, n_step, n_step])
    replay, expected = naive.replay, naive.transitions(length)
    drawn = replay.draw(12, length, 1.0, rng)
    stacks = replay.frames.numpy()[:, 0, :2].astype(int)[drawn.frame_indices] @ [256, 1]
    found = set()
    for index in np.ndindex(drawn.slots.shape):
        state, next_state = stacks[index].tolist()
        fields = (drawn.actions[index], drawn.returns[index], drawn.discounts[index])
        assert (state, next_state, *fields) == expected[state[-1]]
        found.add(state[-1])
    oldest_row = max(0, replay.rows - ring + 3)
    assert found == {frame for frame in expected if oldest_row <= (frame - 1) // envs < replay.rows - n_step}


def test_a_million_transitions_take_at_most_7_2_gb():
    assert 7.0e9 < Replay.bytes_needed(Settings(prioritized=True), 10**9) <= 7.2e9


def test_a_short_run_takes_only_what_its_steps_need():
    replay = Replay(Settings(), 10, CPU)
    held = replay.frames.nbytes + sum(marks.nbytes for marks in replay.marks.values())
    assert held == pytest.approx(160 * 84 * 84, rel=0.01)
    assert held == pytest.approx(Replay.bytes_needed(Settings(), 10), rel=0.01)
