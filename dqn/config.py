"""Every setting. A step is one action in one emulator; counts of steps are summed over the emulators."""

import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from dqn.errors import UserError
from dqn.values import CUSTOM, flag, read_value, setting, suggest

STACK = 4
"""Frames in a state."""
SIZE = 84
"""Height and width of a frame, in pixels."""
SCORE_WINDOW = 20
"""Training games in the running mean score."""
NO_EMULATOR = {"frame_skip": 1, "max_pool": False, "crop": False, "noop_max": 0, "sticky_actions": 0.0}
"""The settings that only ALE applies, at the values that they have for a user's own environment."""


class _Checked:
    """Reads each field of a frozen dataclass through `read_value`."""

    def __post_init__(self: Any) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, read_value(field, getattr(self, field.name)))


@dataclass(frozen=True)
class Settings(_Checked):
    """What is computed. These name a run's folder and never change within a run. Defaults: `dqn2015`."""

    game: str = setting("pong", "the game, as in `dqn games`")
    preset: str = setting("dqn2015", "the recipe that supplies every setting not typed; see `dqn presets`")
    seed: int = setting(0, "seeds the weights, the games and every random draw")
    envs: int = setting(16, "emulators stepped together; 1 is the papers' sequential loop", low=1, high=1024)

    frame_skip: int = setting(4, "frames for which each action is held", low=1, high=60)
    max_pool: bool = setting(True, "show the brighter of a step's last two frames, pixel by pixel")
    crop: bool = setting(False, "resize to 110×84 and cut out the playing area, as in 2013")
    noop_max: int = setting(30, "most no-op frames at the start of a game", high=300)
    sticky_actions: float = setting(0.0, "chance that a frame repeats the previous action", high=1)
    life_loss_terminal: bool = setting(True, "a lost life ends the return, though not the game")
    clip_rewards: bool = setting(True, "clamp rewards to ±1 for learning; scores stay raw")
    max_frames: int = setting(108_000, "frames after which a training game is cut off", low=1, high=10**9)

    network: str = setting("2015", "the convolutions", choices=("2013", "2015", "dopamine", "small"))
    motion_gain: float = setting(
        0.0,
        "show the network the newest frame and the three changes, times this; 0: the four frames",
        high=100,
    )
    dense_units: int = setting(512, "width of the dense layer", low=1, high=8192)
    layer_norm: bool = setting(False, "normalise the dense layer's output")
    init: str = setting("fan-in", "how first weights are drawn", choices=("fan-in", "normal", "xavier"))
    dueling: bool = setting(False, "estimate the state's value and the actions' advantages apart")
    noisy: bool = setting(False, "learnt noise on the dense layers' weights, for exploration")
    head: str = setting("scalar", "what is predicted of each return", choices=("scalar", "c51", "qr"))
    atoms: int = setting(51, "atoms of the c51 head, or quantiles of the qr head", low=2, high=1000)
    value_min: float = setting(-10.0, "lowest return that the c51 head can hold", low=-(10**6), high=10**6)
    value_max: float = setting(10.0, "highest return that the c51 head can hold", low=-(10**6), high=10**6)

    replay_capacity: int = setting(1_000_000, "steps kept in the replay memory", low=1)
    learning_starts: int = setting(50_000, "steps of random play before the first update")
    batch_size: int = setting(32, "transitions in each update", low=1, high=4096)
    update_period: int = setting(4, "steps between updates", low=1)
    prioritized: bool = setting(False, "replay transitions in proportion to their last error")
    priority_exponent: float = setting(0.5, "α: power of the error in a priority", high=1)
    importance_start: float = setting(0.4, "β: power of the importance weights at step 0", high=1)
    importance_steps: int = setting(50_000_000, "steps over which β rises to 1", low=1)

    discount: float = setting(0.99, "γ, per step", high=1)
    n_step: int = setting(1, "steps of real reward in each target", low=1, high=100)
    n_step_until: int = setting(0, "step from which targets take one reward, not --n-step; 0: never")
    target_period: int = setting(10_000, "steps between copies to the target network; 0: no such network")
    double: bool = setting(False, "the online network picks the next action, the target network values it")
    munchausen: bool = setting(False, "soft targets, with the action's log-probability added to the reward")
    munchausen_temperature: float = setting(0.03, "τ of the softmax policy", low=1e-6, high=100)
    munchausen_scale: float = setting(0.9, "α: weight of the log-probability", high=1)
    loss: str = setting("huber", "scalar head's penalty", choices=("huber", "squared", "half-squared"))

    optimizer: str = setting(
        "centered-rmsprop", "the update rule", choices=("centered-rmsprop", "rmsprop", "adam", "sgd")
    )
    learning_rate: float = setting(2.5e-4, "step size, for a loss averaged over the batch", low=1e-12)
    optimizer_epsilon: float = setting(
        0.01 / 32**2, "ε of the optimiser: inside RMSProp's root, outside Adam's", low=1e-20
    )
    rmsprop_decay: float = setting(0.95, "per-update decay of RMSProp's running means", high=0.99999)
    max_grad_norm: float = setting(0.0, "longest gradient, beyond which it is scaled down; 0: no limit")

    average_steps: int = setting(
        0, "the agent plays with its weights' running mean over about so many steps; 0: with the newest"
    )
    epsilon_final: float = setting(0.1, "chance of a random action once ε has fallen from 1", high=1)
    epsilon_decay_steps: int = setting(1_000_000, "steps over which ε falls, once learning starts")
    eval_epsilon: float = setting(0.05, "chance of a random action in evaluation", high=1)
    eval_max_frames: int = setting(18_000, "frames after which evaluation cuts a game off", low=1, high=10**9)

    def __post_init__(self) -> None:
        super().__post_init__()
        least_capacity = self.envs * (self.n_step + 2 * STACK)
        conflicts = {
            f"--replay-capacity must be at least {least_capacity} for {self.envs} emulators and "
            f"{self.n_step}-step returns.": self.replay_capacity < least_capacity,
            "--max-pool needs two frames a step: add --no-max-pool, or raise --frame-skip.": (
                self.is_atari and self.max_pool and self.frame_skip == 1
            ),
            "--double needs a target network as its second opinion: give --target-period above 0.": (
                self.double and not self.target_period
            ),
            "--munchausen averages over the next actions, so --double has none to pick: "
            "add --no-munchausen or --no-double.": self.munchausen and self.double,
            "--munchausen shifts returns off the fixed atoms of --head c51: "
            "add --no-munchausen, or use --head qr.": self.munchausen and self.head == "c51",
            f"--head {self.head} has its own loss, so --loss {self.loss} would do nothing: "
            "leave --loss at huber.": self.head != "scalar" and self.loss != "huber",
            f"{', '.join(NO_EMULATOR)} are for Atari only: wrap your own environment instead.": (
                not self.is_atari and any(getattr(self, name) != off for name, off in NO_EMULATOR.items())
            ),
            "--motion-gain belongs to the built-in networks: set it to 0 for your own.": (
                self.motion_gain > 0 and self.network.startswith(CUSTOM)
            ),
            "--value-min must be below --value-max.": self.value_min >= self.value_max,
        }
        for message, applies in conflicts.items():
            if applies:
                raise UserError(message)

    @property
    def is_atari(self) -> bool:
        return not self.game.startswith(CUSTOM)

    @property
    def has_custom_parts(self) -> bool:
        return any(name.startswith(CUSTOM) for name in (self.game, self.network, self.loss))


@dataclass(frozen=True)
class RunOptions(_Checked):
    """Where and for how long. These may change at any resume."""

    steps: int = setting(50_000_000, "steps to train for, in all; a larger number extends a run", low=1)
    stop_at_score: float | None = setting(
        None, f"stop once the last {SCORE_WINDOW} training games average this score", low=-(10**12)
    )
    device: str = setting("auto", "auto, cpu, mps, cuda or cuda:N")
    precision: str = setting("auto", "number format of the hidden layers", choices=("auto", "fp32", "bf16"))
    threads: int = setting(0, "cores to share the work over; 0: all that the process is allowed", high=1024)
    cuda_graph: bool = setting(True, "on CUDA, capture acting and learning as graphs")
    cpu_graph: bool = setting(True, "on the CPU, record the kernels of acting and learning, and replay them")
    run_dir: Path | None = setting(None, "the run's folder; alone, it continues the run stored there")
    runs_root: Path = setting(Path("runs"), "where run folders are made")
    name: str = setting("", "a tag in the folder's name, for a fresh run with the same settings")
    log_period: int = setting(2_000, "steps between points on the training curves", low=1)
    save_seconds: float | None = setting(
        None, "seconds between saves; unset: 180, or 100 times what a save takes if that is more"
    )
    eval_period: int = setting(250_000, "steps between evaluations; 0: only when the run stops")
    eval_episodes: int = setting(10, "most games in each such evaluation; 0: none is made", high=1000)
    final_episodes: int = setting(
        0, "fresh games on which the finished run's last and best agents are scored", high=10_000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "device", self.device.lower())
        if not re.fullmatch(r"[\w.+=-]{0,60}", self.name):
            raise UserError(f"--name takes up to 60 letters, digits and . _ + = -, not {self.name!r}.")


SETTING_FIELDS = {field.name: field for field in fields(Settings)}
OPTION_FIELDS = {field.name: field for field in fields(RunOptions)}
FIELDS = SETTING_FIELDS | OPTION_FIELDS


def read_flags(typed: dict[str, Any]) -> dict[str, Any]:
    """Settings and options by name, each value read and checked on its own."""
    for name in typed.keys() - FIELDS.keys():
        raise UserError(f"There is no setting {flag(name)}.{suggest(flag(name), map(flag, FIELDS))}")
    flags = {name: read_value(FIELDS[name], value) for name, value in typed.items()}
    return flags | ({"preset": flags["preset"].lower()} if "preset" in flags else {})


def split_flags(flags: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The learning settings and the run options among `flags`."""
    return (
        {name: value for name, value in flags.items() if name in SETTING_FIELDS},
        {name: value for name, value in flags.items() if name in OPTION_FIELDS},
    )
