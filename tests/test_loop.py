"""The real loop, on worlds whose answers are known."""

import numpy as np
import pytest
import torch

from dqn.atari.emulators import AtariGame
from dqn.learning.device import choose_hardware
from dqn.learning.schedule import Schedule
from dqn.loop import Trainer
from dqn.presets import configure
from tests.worlds import EXTENSIONS, SMALL_ATARI, Casino, CoinToss, Corridor, run_to, state, tiny_trainer

PLACES = torch.tensor(np.stack([state(place) for place in range(3)]))


def learnt_outputs(world, steps, **flags):
    """The network's outputs at each place, averaged over the last third of training."""
    trainer, rounds = tiny_trainer(world, **flags)
    outputs = []
    for step in np.linspace(steps * 2 / 3, steps, 50):
        run_to(step, trainer, rounds)
        outputs.append(trainer.learner.online(PLACES).detach())
    return trainer.learner.head, torch.stack(outputs).mean(0)


@pytest.mark.parametrize("name", [name for name in EXTENSIONS if "munchausen" not in name])
def test_it_recovers_q_star_with_terminals_and_time_limits(name):
    flags, exact = EXTENSIONS[name], Corridor.exact_q()
    # Uncorrected n-step returns value the policy that acts, so that must be nearly greedy.
    greedy = (
        {"epsilon_final": 0.02, "epsilon_decay_steps": 400, "replay_capacity": 500}
        if "n_step" in flags
        else {}
    )
    head, outputs = learnt_outputs(Corridor, 1_500, **flags | greedy)
    q_values = head.means(outputs).numpy()
    assert q_values.argmax(1).tolist() == exact.argmax(1).tolist() == [0, 1, 1]
    if greedy:
        q_values, exact = q_values.max(1), exact.max(1)
    assert q_values == pytest.approx(exact, abs=0.02)


def test_targets_that_turn_one_step_lose_the_bias_of_random_play():
    def error(**flags):
        head, outputs = learnt_outputs(Corridor, 1_500, n_step=3, **flags)
        return np.abs(head.means(outputs).numpy() - Corridor.exact_q()).max()

    assert error(n_step_until=300) < 0.02
    assert error() > 0.1


@pytest.mark.parametrize("name", [name for name in EXTENSIONS if "munchausen" in name])
def test_munchausen_keeps_the_values_and_widens_the_gaps_by_one_over_one_minus_alpha(name):
    flags = EXTENSIONS[name] | {"munchausen_scale": 0.5, "munchausen_temperature": 0.01}
    head, outputs = learnt_outputs(Corridor, 1_500, **flags)
    values = Corridor.exact_q().max(1, keepdims=True)
    assert head.means(outputs).numpy() == pytest.approx(values + 2 * (Corridor.exact_q() - values), abs=0.02)


def test_c51_recovers_a_two_point_distribution():
    _, logits = learnt_outputs(
        CoinToss, 2_400, head="c51", atoms=5, value_min=-2, value_max=2, update_period=4
    )
    assert logits[0].softmax(1).mean(0).tolist() == pytest.approx([0, 0.75, 0, 0.25, 0], abs=0.04)


def test_qr_recovers_a_two_point_distribution():
    """The Huber loss pulls each quantile towards the other point, by the ratio of the two weighted masses."""
    _, quantiles = learnt_outputs(CoinToss, 2_400, head="qr", atoms=8, update_period=4)
    levels = (np.arange(8) + 0.5) / 8
    pull = 0.25 * levels / (0.75 * (1 - levels))
    assert quantiles[0].mean(0).numpy() == pytest.approx(
        np.where(levels < 0.75, pull - 1, 1 - 1 / pull), abs=0.12
    )


def test_double_overestimates_less_where_rewards_are_noisy():
    def value(double):
        flags = {
            "optimizer": "sgd",
            "learning_rate": 0.03,
            "loss": "squared",
            "max_frames": 50,
            "batch_size": 2,
        }
        # A long period lets the two networks' errors grow apart, which is what Double relies on.
        return learnt_outputs(Casino, 1_800, double=double, target_period=120, **flags)[1][0].mean()

    plain, double = value(False), value(True)
    assert plain > 0.5
    assert double < 0.7 * plain


@pytest.mark.parametrize("envs", [1, 3, 16])
def test_updates_and_target_copies_follow_from_the_step_count(envs):
    trainer, rounds = tiny_trainer(envs=envs, update_period=4, target_period=50)
    copies = []
    trainer.learner.copy_to_target = lambda: copies.append(trainer.step + envs)
    run_to(240, trainer, rounds)
    assert trainer.learner.optimizer.state["count"][0] == (240 - 100) / 4
    assert len(copies) == 4
    assert all(0 <= late < envs for late in np.array(copies) - [50, 100, 150, 200])


def test_epsilon_falls_once_learning_starts():
    schedule = Schedule(configure("pong")[0])
    steps = [0, 50_000, 550_000, 1_050_000, 10**8]
    assert [schedule.epsilon(step) for step in steps] == pytest.approx([1, 1, 0.55, 0.1, 0.1])


def test_acting_is_epsilon_greedy():
    trainer, _ = tiny_trainer(epsilon_final=0.3)
    trainer.step, best = 1_000, trainer.learner.online.q_values(PLACES[:1]).argmax().item()
    actions = np.concatenate([trainer.choose_actions(np.stack([state(0)] * 50)) for _ in range(60)])
    assert (actions == best).mean() == pytest.approx(0.7 + 0.3 / 2, abs=0.02)


def test_the_averaged_weights_act():
    trainer, _ = tiny_trainer(epsilon_final=0, average_steps=100)
    trainer.step = 1_000
    trainer.learner.online.output.bias.data[0] = trainer.learner.actor.output.bias.data[1] = 100
    assert trainer.choose_actions(np.stack([state(0)] * 4)).tolist() == [1] * 4


def test_learning_can_start_at_step_zero():
    trainer, rounds = tiny_trainer(CoinToss, envs=1, learning_starts=0, replay_capacity=9)
    run_to(30, trainer, rounds)
    assert trainer.learner.optimizer.state["count"][0] == 28


def test_n_games_log_n_scores_and_no_transition_joins_two():
    trainer, rounds = tiny_trainer(CoinToss, learning_starts=1_000)
    episodes = run_to(80, trainer, rounds)
    assert len({episode.step for episode in episodes}) == len(episodes) == 40
    assert {episode.length for episode in episodes} == {1}
    assert not trainer.replay.draw(20, 1, 1.0, trainer.rng).discounts.any()


def test_the_score_is_the_raw_total_of_a_whole_game():
    flags = SMALL_ATARI | {"envs": 1, "learning_starts": 10_000, "max_frames": 108_000}
    settings, options = configure("space_invaders", **flags)
    game = AtariGame(settings)
    trainer = Trainer(settings, game, choose_hardware(options), 3_000)
    (episode,) = next(filter(None, trainer.rounds(game.open(1, settings.max_frames))))
    marks = trainer.replay.marks
    assert marks["terminal"].sum() == 3
    assert marks["reward"].max() == 1
    assert episode.length == trainer.step
    assert episode.score >= 5 * marks["reward"].sum() > 0
