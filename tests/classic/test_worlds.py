import gymnasium as gym
import pytest

from dqn.classic.mdp import value_iteration
from dqn.classic.worlds import from_gymnasium, numbered
from dqn.errors import UserError


def test_cliff_walking_ends_after_thirteen_steps():
    env = gym.make("CliffWalking-v1")
    start, _ = env.reset(seed=0)
    q = value_iteration(from_gymnasium(env), 0.9)
    assert q[start].max() == pytest.approx(-sum(0.9**t for t in range(13)))


def test_slippery_outcomes_that_coincide_add_up():
    # Going left from the top left corner slips up (a wall), goes left (a wall) or slips down.
    mdp = from_gymnasium(gym.make("FrozenLake-v1"))
    assert mdp.transitions[0, 0, [0, 4]] == pytest.approx([2 / 3, 1 / 3])
    assert mdp.rewards.max() == pytest.approx(1 / 3)


def test_tuple_states_are_numbered_in_row_major_order():
    env, states, actions = numbered(gym.make("Blackjack-v1"))
    (total, dealer, ace), _ = gym.make("Blackjack-v1").reset(seed=3)
    assert (states, actions) == (32 * 11 * 2, 2)
    assert env.reset(seed=3)[0] == (total * 11 + dealer) * 2 + ace


@pytest.mark.parametrize(
    ("convert", "message"), [(from_gymnasium, "no transition table"), (numbered, "not Box")]
)
def test_continuous_environments_are_refused(convert, message):
    with pytest.raises(UserError, match=message):
        convert(gym.make("CartPole-v1"))
