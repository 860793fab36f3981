"""Named recipes, each given by how it differs from the defaults in `dqn.config`: the 2015 paper."""

from dataclasses import dataclass, field
from typing import Any

from dqn.config import NO_EMULATOR, RunOptions, Settings, split_flags
from dqn.errors import UserError
from dqn.values import CUSTOM


@dataclass(frozen=True)
class Preset:
    follows: str
    flags: dict[str, Any]
    flags_by_game: dict[str, dict[str, Any]] = field(default_factory=dict)


_ADAM = {"optimizer": "adam", "learning_rate": 6.25e-5, "optimizer_epsilon": 1.5e-4}

PRESETS = {
    "dqn2013": Preset(
        "Mnih et al. 2013; what it leaves out follows Nathan Sprague's deep_q_rl",
        {
            "max_pool": False,
            "crop": True,
            "noop_max": 0,
            "life_loss_terminal": False,
            "network": "2013",
            "dense_units": 256,
            "init": "normal",
            "learning_starts": 100,
            "update_period": 1,
            "discount": 0.95,
            "target_period": 0,
            "loss": "half-squared",
            "optimizer": "rmsprop",
            "learning_rate": 2e-4,
            "optimizer_epsilon": 1e-6,
            "rmsprop_decay": 0.99,
            "eval_max_frames": 108_000,
            "steps": 10_000_000,
        },
        # The lasers blink with a period that a skip of 4 would hide.
        {"space_invaders": {"frame_skip": 3}},
    ),
    "dqn2015": Preset("Mnih et al. 2015, as its released code runs", {}),
    "double": Preset("van Hasselt et al. 2016, with the 2015 settings", {"double": True}),
    "dopamine": Preset(
        "Dopamine's JAX DQN",
        {
            **_ADAM,
            "noop_max": 0,
            "sticky_actions": 0.25,
            "life_loss_terminal": False,
            "network": "dopamine",
            "init": "xavier",
            "learning_starts": 20_000,
            "target_period": 8_000,
            "loss": "squared",
            "epsilon_final": 0.01,
            "epsilon_decay_steps": 250_000,
            "eval_epsilon": 0.001,
            "eval_max_frames": 108_000,
        },
    ),
    "rainbow": Preset(
        "Hessel et al. 2018",
        {
            **_ADAM,
            "dueling": True,
            "noisy": True,
            "head": "c51",
            "learning_starts": 20_000,
            "prioritized": True,
            "n_step": 3,
            "target_period": 8_000,
            "double": True,
            "max_grad_norm": 10.0,
            "epsilon_final": 0.0,
            "epsilon_decay_steps": 0,
            "eval_epsilon": 0.001,
            "eval_max_frames": 108_000,
        },
    ),
    "fast": Preset(
        "this project: DQN with later improvements, tuned for score per minute",
        {
            "network": "small",
            "motion_gain": 4.0,
            "dense_units": 256,
            "layer_norm": True,
            "dueling": True,
            "replay_capacity": 300_000,
            "learning_starts": 5_000,
            "prioritized": True,
            "importance_steps": 2_500_000,
            "n_step": 3,
            "n_step_until": 400_000,
            "target_period": 1_000,
            "munchausen": True,
            "optimizer": "adam",
            "learning_rate": 1.5e-4,
            "optimizer_epsilon": 1e-5,
            "average_steps": 5_000,
            "epsilon_final": 0.01,
            "epsilon_decay_steps": 50_000,
            "eval_max_frames": 108_000,
            "steps": 2_500_000,
            "eval_period": 100_000,
        },
    ),
}


def preset_flags(preset: str, game: str = "") -> dict[str, Any]:
    if preset not in PRESETS:
        raise UserError(f"There is no preset {preset!r}. The presets: {', '.join(PRESETS)}.")
    recipe = PRESETS[preset]
    return recipe.flags | (NO_EMULATOR if game.startswith(CUSTOM) else recipe.flags_by_game.get(game, {}))


def configure(game: str, preset: str = Settings.preset, **flags: Any) -> tuple[Settings, RunOptions]:
    """The preset's settings and options for the game with this ROM id, overridden by `flags`."""
    own_network = {"motion_gain": 0.0} if str(flags.get("network")).startswith(CUSTOM) else {}
    settings, options = split_flags(preset_flags(preset, game) | own_network | flags)
    return Settings(game=game, preset=preset, **settings), RunOptions(**options)
