"""Where the tabular methods' problems come from: the textbook's gridworld, and Gymnasium."""

import itertools

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete, Tuple
from gymnasium.wrappers import TransformAction, TransformObservation

from dqn.classic.mdp import MDP
from dqn.errors import UserError

GRID_SHAPE = (5, 5)
GRID_MOVES = {"←": (0, -1), "↑": (-1, 0), "↓": (1, 0), "→": (0, 1)}
GRID_JUMPS = {(0, 1): ((4, 1), 10), (0, 3): ((2, 3), 5)}  # cell: (where any action leads, its reward)


def gridworld() -> MDP:
    """Example 3.5 of Sutton and Barto (2018). States are cells, row by row; walking into a wall costs 1."""
    cells = list(np.ndindex(GRID_SHAPE))
    transitions = np.zeros((len(cells), len(GRID_MOVES), len(cells)))
    rewards = np.zeros(transitions.shape[:2])
    for state, (row, column) in enumerate(cells):
        for action, (down, right) in enumerate(GRID_MOVES.values()):
            target, reward = GRID_JUMPS.get((row, column), ((row + down, column + right), 0))
            if target not in cells:
                target, reward = (row, column), -1
            transitions[state, action, cells.index(target)] = 1
            rewards[state, action] = reward
    return MDP(transitions, rewards)


def from_gymnasium(env: gym.Env) -> MDP:
    """The MDP in a toy-text environment's table `P`, with one more state, the last, for "terminated"."""
    table = getattr(env.unwrapped, "P", None)
    if table is None:
        raise UserError(f"{env.unwrapped} has no transition table P; FrozenLake, CliffWalking and Taxi do")
    states, actions = len(table), len(table[0])
    end = states
    transitions = np.zeros((states + 1, actions, states + 1))
    rewards = np.zeros((states + 1, actions))
    transitions[end, :, end] = 1
    for state, action in itertools.product(range(states), range(actions)):
        for probability, next_state, reward, terminated in table[state][action]:
            transitions[state, action, end if terminated else next_state] += probability
            rewards[state, action] += probability * reward
    return MDP(transitions, rewards)


def numbered(env: gym.Env) -> tuple[gym.Env, int, int]:
    """`env` with its states and its actions numbered from 0, and how many there are of each."""
    states, actions = _elements(env.observation_space), _elements(env.action_space)
    numbers = {state: number for number, state in enumerate(states)}
    if states != list(range(len(states))):
        env = TransformObservation(env, lambda state: numbers[_hashable(state)], Discrete(len(states)))
    if actions != list(range(len(actions))):
        env = TransformAction(env, actions.__getitem__, Discrete(len(actions)))
    return env, len(states), len(actions)


def _elements(space: gym.Space) -> list:
    if isinstance(space, Discrete):
        return list(range(space.start, space.start + space.n))
    if isinstance(space, Tuple | MultiDiscrete):
        return list(itertools.product(*(_elements(space[i]) for i in range(len(space)))))
    raise UserError(f"a table needs Discrete, MultiDiscrete or Tuple spaces, not {type(space).__name__}")


def _hashable(element: object) -> object:
    return tuple(map(_hashable, element)) if np.iterable(element) else element
