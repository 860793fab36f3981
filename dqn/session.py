"""One stretch of a run, from start or resume to stop. It listens to the loop, logs, evaluates and saves."""

import shlex
import time
from collections import deque
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from dqn.agent import Agent
from dqn.config import SCORE_WINDOW
from dqn.environments import Game
from dqn.errors import Diverged, Interrupted, RunError
from dqn.evaluation import Evaluation
from dqn.learning.networks import TorsoFactory
from dqn.loop import Episode, Trainer
from dqn.monitor import Examiner, evaluation_rows, held_out_states, mean_max_q
from dqn.runs.checkpoint import Checkpoint
from dqn.runs.folder import Status
from dqn.runs.plan import Plan
from dqn.runs.progress import Display
from dqn.runs.records import Records
from dqn.runs.signals import StopRequest
from dqn.runs.state import SavedState, save_state

HELD_OUT_PERIOD = 10_000
MILESTONES = [digit * 10**power for power in range(5, 13) for digit in (1, 2, 5)]
MOST_FAILED_SAVES = 3

_SECONDS_BETWEEN_REPORTS = 1.0
_REPORTS_IN_THE_SPEED = 30
_LEAST_SECONDS_BETWEEN_SAVES = 180
_SAVE_TIME_SHARE = 0.01


class Session:
    def __init__(
        self,
        plan: Plan,
        game: Game,
        trainer: Trainer,
        saved: SavedState | None,
        display: Display,
        torso: TorsoFactory | None,
    ) -> None:
        """Restores what is `saved`. Nothing is written before `run`."""
        self.plan, self.game, self.trainer, self.display, self.torso = plan, game, trainer, display, torso
        self.folder, self.options = plan.folder, plan.options
        notes = saved.notes if saved else {}
        self.held_out = saved.restore(trainer).get("held_out") if saved else None
        self.records = Records(self.folder, trainer.step, notes.get("curve_sizes", {}))
        # The file is the truth about the best agent, as it may be newer than the state.
        self.best = Checkpoint.read(self.folder.best) if self.folder.best.exists() else None
        self.examiner = Examiner(game, plan.settings, plan.options)
        self.examiner.seconds, self.examiner.latest_seconds = notes.get("evaluation_seconds", (0.0, 0.0))
        self.done_at: dict[str, int] = notes.get("done_at", {"log": 0, "held_out": 0, "evaluation": 0})
        self.stop = StopRequest()
        self.saved_step = trainer.step
        self._origin = time.monotonic() - notes.get("seconds", 0.0)
        self._logged = (trainer.step, self.seconds)
        self._reports = deque([self._logged], maxlen=_REPORTS_IN_THE_SPEED)
        self._next_save = self.seconds + self._save_interval(0)
        self._failed_saves = 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    @property
    def training_score(self) -> float | None:
        scores = self.trainer.recent_scores
        return sum(scores) / SCORE_WINDOW if len(scores) == SCORE_WINDOW else None

    def run(self) -> None:
        state = "failed"
        try:
            with self.stop, closing(self.display):
                self._train()
                self._finish()
            state = "finished"
        except KeyboardInterrupt:
            state = "interrupted"
            self.display.say(f"Stopped. {self._how_to_continue()}")
            raise
        except Diverged:
            state = "diverged"
            raise RunError(
                f"The loss stopped being finite by step {self.trainer.step:,}. The saved state (step "
                f"{self.saved_step:,}) and agents are untouched. Try a lower --learning-rate."
            ) from None
        finally:
            with suppress(OSError):
                self.records.flush()
                self.folder.write_status(self._status(state))

    def _train(self) -> None:
        trainer, settings = self.trainer, self.plan.settings
        if self._is_done():
            return
        environments = self.game.open(settings.envs, settings.max_frames, trainer.hardware.emulator_threads)
        with closing(environments):
            for episodes in trainer.rounds(environments):
                self._record(episodes)
                if self.stop or self._is_done():
                    return
                if self._passed(self.options.eval_period) and self.examiner.can_afford(self.seconds):
                    self._evaluate()
                if self.seconds >= self._next_save:
                    self._save_or_carry_on()
                if self.seconds >= self._reports[-1][1] + _SECONDS_BETWEEN_REPORTS:
                    self._report()

    def _finish(self) -> None:
        self._log()
        self._report()
        if not self.stop:
            self._log_held_out()
            self._evaluate()
        try:
            self._save(finished=not self.stop)
        except OSError as error:
            raise RunError(f"The run could not be saved: {error}. {self._how_to_continue()}") from error
        if self.stop:
            raise Interrupted(self.stop.signal_number)

    def _is_done(self) -> bool:
        return self.plan.is_done(self.trainer.step, self.training_score)

    def _passed(self, period: int) -> bool:
        """Whether the latest round reached a multiple of `period`."""
        return period > 0 and self.trainer.step % period < self.plan.settings.envs

    def _first_time(self, task: str) -> bool:
        """Whether the task is still to do at this step, which a resume or a stop may come back to."""
        previous, self.done_at[task] = self.done_at[task], self.trainer.step
        return previous < self.trainer.step

    def _record(self, episodes: list[Episode]) -> None:
        for episode in episodes:
            self.records.episodes.add(episode)
            self.records.curves.add(
                episode.step, {"train/score": episode.score, "train/length": episode.length}
            )
        if self._passed(self.options.log_period):
            self._log()
        if self._passed(HELD_OUT_PERIOD):
            self._log_held_out()
            for step in MILESTONES:
                if 0 <= self.trainer.step - step < self.plan.settings.envs:
                    self.records.put(self.folder.milestone(step), self._checkpoint().to_bytes())

    def _log(self) -> None:
        trainer, schedule = self.trainer, self.trainer.schedule
        updates = schedule.updates(trainer.step) - schedule.updates(self.done_at["log"])
        if not self._first_time("log"):
            return
        trainer.check_finite()
        scalars = {"train/epsilon": schedule.epsilon(trainer.step)}
        if updates:
            scalars["train/loss"], scalars["train/q"] = (trainer.learner.totals / updates).tolist()
            trainer.learner.totals.zero_()
        scalars["speed/steps_per_second"] = self._speed_since(self._logged)
        self._logged = (trainer.step, self.seconds)
        self.records.curves.add(trainer.step, scalars)

    def _log_held_out(self) -> None:
        if self._first_time("held_out"):
            self.trainer.check_finite()
            if self.held_out is None:  # They owe nothing to the agent, so start-up needn't wait for them.
                self.held_out = held_out_states(self.game, self.plan.settings)
            value = mean_max_q(self.trainer.learner.actor, self.held_out)
            self.records.held_out.add((self.trainer.step, round(value, 6)))
            self.records.curves.add(self.trainer.step, {"eval/held_out_q": value})

    def _evaluate(self) -> None:
        step = self.trainer.step
        if not self.options.eval_episodes or self.done_at["evaluation"] == step:
            return
        latest, best = self._checkpoint(), self.best
        try:
            evaluation = self._examine(latest, "last")
            # A score from games that a lower cap cut short can't be compared with today's.
            if best and best.record["cut_off"] and best.record["protocol"] != str(evaluation.protocol):
                self._keep_as_best(best, self._examine(best, "best"))
        except _Abandoned:
            return
        self.done_at["evaluation"] = step
        self.records.curves.add(step, {"eval/score": evaluation.mean})
        is_best = self.best is None or evaluation.mean >= self.best.record["score"]
        if is_best:
            self._keep_as_best(latest, evaluation)
        cut = f", {evaluation.cut_off} cut off at the frame cap" if evaluation.cut_off else ""
        self.display.say(
            f"evaluation at step {step:,}: {evaluation.mean:,.1f} over {len(evaluation.plays)} games{cut}"
            + (" (best so far)" if is_best else "")
        )

    def _examine(self, checkpoint: Checkpoint, name: str) -> Evaluation:
        def heed_stop() -> None:
            if self.stop:
                raise _Abandoned

        agent = Agent(checkpoint, self.trainer.hardware.device, self.torso)
        evaluation = self.examiner.examine(agent, self.trainer.step, heed_stop)
        self.records.add_evaluation(evaluation_rows(evaluation, self.trainer.step, name, "periodic"))
        return evaluation

    def _keep_as_best(self, checkpoint: Checkpoint, evaluation: Evaluation) -> None:
        record = {
            "score": evaluation.mean,
            "protocol": str(evaluation.protocol),
            "cut_off": evaluation.cut_off,
        }
        self.best = replace(checkpoint, record=checkpoint.record | record)
        self.records.put(self.folder.best, self.best.to_bytes())

    def _checkpoint(self, **more: bool) -> Checkpoint:
        self.trainer.check_finite()
        tensors = self.trainer.learner.actor.state_dict()
        weights = {name: tensor.cpu().numpy().copy(order="C") for name, tensor in tensors.items()}
        record = {"training_score": self.training_score, "seconds": self.seconds} | more
        return Checkpoint(self.plan.settings, self.game.action_names, self.trainer.step, weights, record)

    def _save(self, finished: bool = False) -> None:
        """Logs first and the last agent after, so that neither ever tells of less or more than the state."""
        last = self._checkpoint(finished=finished)
        self.records.flush(durable=True)
        notes: dict[str, Any] = {
            "seconds": self.seconds,
            "evaluation_seconds": (self.examiner.seconds, self.examiner.latest_seconds),
            "done_at": self.done_at,
            "curve_sizes": self.records.curves.sizes(),
        }
        extras: dict[str, torch.Tensor] = {} if self.held_out is None else {"held_out": self.held_out}
        save_state(self.folder.state, self.trainer, notes, extras)
        self.saved_step = self.trainer.step
        self.records.put(self.folder.last, last.to_bytes())
        self.records.flush()

    def _save_or_carry_on(self) -> None:
        start = self.seconds
        try:
            self._save()
            self._failed_saves = 0
        except OSError as error:
            self._failed_saves += 1
            if self._failed_saves == MOST_FAILED_SAVES:
                raise RunError(
                    f"{MOST_FAILED_SAVES} saves in a row failed: {error}. {self._how_to_continue()}"
                ) from error
            self.display.warn(f"saving failed ({error}); training goes on, and will try again.")
        self._next_save = self.seconds + self._save_interval(self.seconds - start)

    def _save_interval(self, save_seconds: float) -> float:
        if self.options.save_seconds is not None:
            return self.options.save_seconds
        return max(_LEAST_SECONDS_BETWEEN_SAVES, save_seconds / _SAVE_TIME_SHARE)

    def _report(self) -> None:
        self._reports.append((self.trainer.step, self.seconds))
        status = self._status("running")
        self.display.show(status)
        with suppress(OSError):  # What can't be written waits for the next save, which reports a failure.
            self.records.flush()
            self.folder.write_status(status)

    def _speed_since(self, mark: tuple[int, float]) -> float:
        return (self.trainer.step - mark[0]) / max(self.seconds - mark[1], 1e-9)

    def _status(self, state: str) -> Status:
        scores = self.trainer.recent_scores
        return Status(
            state,
            self.trainer.step,
            float(np.mean(scores)) if scores else None,
            self._speed_since(self._reports[0]),
            self.seconds,
        )

    def _how_to_continue(self) -> str:
        command = f":\n  dqn train --run-dir {shlex.quote(str(self.folder.path))}"
        how = (
            "repeat the same call."
            if self.plan.settings.has_custom_parts
            else f"repeat the command, or run{command}"
        )
        return f"The saved state is at step {self.saved_step:,}. To continue, {how}"


class _Abandoned(Exception):
    """A stop was requested in the middle of an evaluation."""
