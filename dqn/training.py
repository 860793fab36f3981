"""`dqn.train`: start the run that was asked for, continue it, or find it finished."""

import shlex
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from torch import nn

from dqn.agent import load
from dqn.config import Settings
from dqn.custom import EnvFactory, GymGame
from dqn.environments import Game
from dqn.errors import RunError, UserError
from dqn.evaluation import game_seeds, make_game, play
from dqn.learning.device import Hardware, choose_hardware
from dqn.learning.losses import Penalty
from dqn.learning.networks import TorsoFactory
from dqn.loop import Trainer
from dqn.machine import describe_bytes
from dqn.monitor import evaluation_rows
from dqn.protocol import Protocol
from dqn.runs.checkpoint import Checkpoint
from dqn.runs.evaluations import evaluations_to_bytes, final_rows, read_evaluations
from dqn.runs.files import write_whole
from dqn.runs.folder import RunConfig
from dqn.runs.plan import Plan, plan_run
from dqn.runs.progress import Display, duration
from dqn.runs.provenance import describe_code, provenance
from dqn.runs.state import SavedState
from dqn.session import Session
from dqn.values import CUSTOM

_LONG_ON_A_CPU = 5_000_000  # Steps: hours at the least.


@dataclass(frozen=True)
class TrainingResult:
    run_dir: Path
    agent_path: Path
    """The best agent, or the last one if none was evaluated."""
    step: int


def train(
    game: str | EnvFactory | None = None,
    preset: str | None = None,
    *,
    network: str | TorsoFactory | None = None,
    loss: str | Penalty | None = None,
    quiet: bool = False,
    **flags: Any,
) -> TrainingResult:
    """Train as `dqn train` does. `flags` are its flags, with underscores: `steps="1M", double=True`.

    `game`, `network` and `loss` may also be the user's own code, as docs/extending.md shows.
    Raises `UserError` before anything is written, and `Interrupted` after saving on Ctrl-C or SIGTERM.
    """
    own_game = None if game is None or isinstance(game, str) else GymGame(game)
    if isinstance(network, nn.Module):
        raise UserError(
            "Pass a function or class that makes the network, so that the seed decides its weights."
        )
    torso, penalty = (network if callable(network) else None), (loss if callable(loss) else None)
    named = {"game": own_game.name if own_game else game, "preset": preset, "network": network, "loss": loss}
    plan = plan_run({key: _name_of(value) for key, value in named.items() if value is not None} | flags)
    for part, given in (("game", own_game), ("network", torso), ("loss", penalty)):
        if (name := getattr(plan.settings, part)).startswith(CUSTOM) and given is None:
            raise UserError(f"The {part} {name} is Python code: pass it to dqn.train as `{part}`.")
    hardware = choose_hardware(plan.options)
    playable = own_game or make_game(plan.settings)
    display = Display(plan.options.steps, quiet)

    with ExitStack() as stack:
        if plan.stored:
            stack.enter_context(plan.folder.locked())
        if last := plan.finished_agent():
            display.say(
                f"{plan.folder.path} is finished, at step {last.step:,}. {_how_to_extend(plan, last)}"
            )
        else:
            stack.enter_context(hardware.tuned())
            session = _open_session(plan, playable, hardware, display, torso, penalty)
            if not plan.stored:
                stack.enter_context(plan.folder.locked())
            _record_start(plan, session)
            session.run()
            last = Checkpoint.read(plan.folder.last)
            display.say(f"Finished at step {last.step:,}, after {duration(session.seconds)} of training.")
        _score_final_agents(plan, playable, last.step, display, torso)

    agent_path = plan.folder.agent_at("best")
    display.say(f"The agent: {agent_path}")
    if not plan.settings.has_custom_parts:
        display.say(f"To evaluate it:\n  dqn evaluate {shlex.quote(str(agent_path))}")
    return TrainingResult(plan.folder.path, agent_path, last.step)


def _name_of(part: Any) -> Any:
    return CUSTOM + getattr(part, "__name__", type(part).__name__) if callable(part) else part


def _how_to_extend(plan: Plan, last: Checkpoint) -> str:
    more = "a larger --steps" if last.step >= plan.options.steps else "a higher --stop-at-score, or none,"
    return f"Give {more} to extend it, or --name to start afresh."


def _open_session(
    plan: Plan,
    game: Game,
    hardware: Hardware,
    display: Display,
    torso: TorsoFactory | None,
    penalty: Penalty | None,
) -> Session:
    saved = _saved_state(plan)
    rounds_left = -(-max(0, plan.options.steps - (saved.step if saved else 0)) // plan.settings.envs)
    rows_needed = (saved.rows if saved else 0) + 1 + rounds_left
    trainer = Trainer(plan.settings, game, hardware, rows_needed, torso, penalty)
    return Session(plan, game, trainer, saved, display, torso)


def _saved_state(plan: Plan) -> SavedState | None:
    folder = plan.folder
    if not folder.state.exists():
        if folder.last.exists():
            raise UserError(f"{folder.state} is missing, so the run can't go on. Start afresh with --name.")
        return None
    saved = SavedState(folder.state)
    if saved.settings != asdict(plan.settings):
        raise UserError(
            f"{folder.config} differs from the settings that the run was saved with. Undo the change to it, "
            "or start afresh with --name."
        )
    return saved


def _record_start(plan: Plan, session: Session) -> None:
    trainer, display = session.trainer, session.display
    if plan.folder.read_config() != plan.stored:
        raise plan.folder.busy()  # Someone else got there between our reading and our lock.
    display.say(_summary(plan, session))
    earlier = plan.stored.starts if plan.stored else []
    now = provenance() | {"device": trainer.hardware.description, "precision": trainer.hardware.precision}
    if earlier and describe_code(earlier[-1]) != describe_code(now):
        display.warn(
            f"the run was last trained by {describe_code(earlier[-1])}; this is {describe_code(now)}."
        )
    try:
        plan.folder.write_config(
            RunConfig(plan.settings, plan.options, [*earlier, {"step": trainer.step} | now])
        )
    except OSError as error:
        raise RunError(f"Can't write to {plan.folder.path}: {error}.") from error


def _summary(plan: Plan, session: Session) -> str:
    settings, options, trainer = plan.settings, plan.options, session.trainer
    hardware, frames = trainer.hardware, trainer.replay.frames
    goal = "" if options.stop_at_score is None else f", or a mean score of {options.stop_at_score:g}"
    lines = {
        "game": f"{settings.game}, {len(session.game.action_names)} actions",
        "preset": f"{settings.preset}, seed {settings.seed}, {settings.envs} emulators",
        "protocol": _describe_protocol(settings),
        "until": f"{options.steps:,} steps{goal}",
        "device": hardware.description + (", with CUDA graphs" if hardware.cuda_graph else ""),
        "threads": f"{hardware.torch_threads} learning, {hardware.emulator_threads} emulating",
        "precision": hardware.precision,
        "memory": f"{describe_bytes(frames.nbytes)} to replay {len(frames) - 1:,} steps, on {frames.device}",
        "run folder": str(plan.folder.path),
    }
    if trainer.step:
        lines["resuming"] = f"from step {trainer.step:,}"
    if hardware.device.type == "cpu" and settings.preset != "fast" and options.steps >= _LONG_ON_A_CPU:
        lines["note"] = "on a CPU this takes many hours; --preset fast learns Pong far sooner"
    return "\n".join(f"{label:<11} {text}" for label, text in lines.items())


def _describe_protocol(settings: Settings) -> str:
    return (
        f"frame skip {settings.frame_skip}, up to {settings.noop_max} no-ops, "
        f"sticky actions {settings.sticky_actions:g}, "
        f"a lost life {'ends' if settings.life_loss_terminal else 'does not end'} the return"
    )


def _score_final_agents(
    plan: Plan, game: Game, step: int, display: Display, torso: TorsoFactory | None
) -> None:
    """Score the last and the best agent on seeds that had no part in picking the best."""
    folder, episodes = plan.folder, plan.options.final_episodes
    for name in ("last", "best") if episodes else ():
        rows = read_evaluations(folder.evaluations)
        if len(earlier := final_rows(rows, step, name)) >= episodes:
            continue
        agent = load(folder.path, name, plan.options.device, torso)
        same_agent = [row._replace(agent=name) for row in final_rows(rows, step, "last")]
        if name == "best" and agent.step == step:
            fresh = same_agent
        else:
            evaluation = play(
                agent, game, Protocol.of(plan.settings), game_seeds(episodes, plan.settings.seed)
            )
            fresh = evaluation_rows(evaluation, step, name, "final")
        try:
            write_whole(
                folder.evaluations, evaluations_to_bytes([r for r in rows if r not in earlier] + fresh)
            )
        except OSError as error:
            raise RunError(f"Can't write {folder.evaluations}: {error}. Repeat the command.") from error
        mean = sum(row.score for row in fresh) / len(fresh)
        display.say(f"{name} agent (step {agent.step:,}): {mean:,.1f} over {len(fresh)} fresh games")
