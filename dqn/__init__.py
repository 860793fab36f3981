"""Deep Q-Networks on Atari.

result = dqn.train("pong", preset="fast", stop_at_score=18)
agent = dqn.load(result.agent_path)
print(dqn.evaluate(agent, episodes=30).mean)
"""

import importlib
from typing import TYPE_CHECKING, Any

from dqn.errors import Interrupted, RunError, UserError

if TYPE_CHECKING:
    from dqn.agent import Agent, load
    from dqn.evaluation import Evaluation, evaluate
    from dqn.presets import PRESETS
    from dqn.training import TrainingResult, train

# Imported on first use, so that `dqn --help` and `dqn.classic` don't wait for PyTorch.
_HOMES = {
    "Agent": "agent",
    "load": "agent",
    "Evaluation": "evaluation",
    "evaluate": "evaluation",
    "PRESETS": "presets",
    "TrainingResult": "training",
    "train": "training",
}

__all__ = [
    "PRESETS",
    "Agent",
    "Evaluation",
    "Interrupted",
    "RunError",
    "TrainingResult",
    "UserError",
    "evaluate",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dqn' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dqn.{_HOMES[name]}"), name)
