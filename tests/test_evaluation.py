import cv2
import numpy as np
import pytest
from scipy import stats

import dqn
from dqn.evaluation import Evaluation, Play
from dqn.protocol import Protocol
from tests.worlds import EXTENSIONS, SMALL_ATARI, CoinToss, Corridor, load_tiny, picture, state, train_tiny


class Lottery(CoinToss):
    """The seed decides how long a game lasts, and every step pays 1."""

    def reset(self, *, seed=None, options=None):
        self.left = 1 + seed % 30
        return super().reset(seed=seed)

    def step(self, action):
        self.left -= 1
        return picture(0), 1.0, self.left == 0, False, {}


@pytest.fixture
def agent():
    train_tiny(steps=8)
    return load_tiny()


def read_video(path):
    video = cv2.VideoCapture(str(path))
    return [frame for _, frame in iter(lambda: (video.grab() or None) and video.retrieve(), None)]


def test_long_games_count_as_much_as_short_ones(agent):
    evaluation = dqn.evaluate(agent, 70, env=Lottery, max_frames=100)
    assert len({play.seed for play in evaluation.plays}) == 70
    assert evaluation.scores == [1 + play.seed % 30 for play in evaluation.plays]


def test_a_game_depends_on_its_seed_and_not_on_the_other_games(agent):
    def scores(episodes, seed):
        return dqn.evaluate(agent, episodes, seed=seed, epsilon=0.5, env=Corridor).scores

    assert scores(40, 0)[:15] == scores(15, 0) != scores(15, 1)


def test_a_policy_that_never_serves_ends_at_the_frame_cap():
    agent = dqn.load(dqn.train("breakout", steps=2, **SMALL_ATARI | {"eval_episodes": 0}).agent_path)
    agent.network.output.bias[0] = 100
    evaluation = dqn.evaluate(agent, 2, epsilon=0, max_frames=400)
    assert (evaluation.cut_off, [play.length for play in evaluation.plays]) == (2, [100, 100])


def test_opencv_needs_no_display_libraries():
    assert "Qt5" not in cv2.getBuildInformation().replace("QT", "Qt")


def test_the_statistics():
    scores = [10, 14, 21, 3]
    evaluation = Evaluation("pong", 0, Protocol(0.05, 18_000, 30, 0, 4), [Play(0, score) for score in scores])
    assert evaluation.interval == pytest.approx(stats.ttest_1samp(scores, 0).confidence_interval())
    assert evaluation.human_normalized == pytest.approx(100 * (12 + 20.7) / (9.3 + 20.7))
    assert Evaluation("pong", 0, evaluation.protocol, [Play(0, 1)]).interval is None


@pytest.mark.parametrize("name", ["game.webm", "it's a game.MP4"])
def test_a_video_has_a_colour_frame_for_each_step(name):
    result = dqn.train("seaquest", steps=2, **SMALL_ATARI | {"eval_episodes": 0})
    evaluation = dqn.evaluate(result.agent_path, 1, max_frames=24, video=name)
    frames = read_video(name)
    assert len(frames) == evaluation.plays[0].length == 6
    blue, _, red = frames[-1][100, 150]
    assert blue > red + 50  # The sea.
    assert frames[-1][:, 320:].std() > 20


@pytest.mark.parametrize("flags", EXTENSIONS.values(), ids=EXTENSIONS)
def test_every_extension_is_evaluated_and_filmed(flags):
    train_tiny(steps=120, **flags)
    evaluation = dqn.evaluate(load_tiny(), 2, env=Corridor, video="game.mp4")
    assert len(read_video("game.mp4")) == evaluation.plays[0].length


def test_an_agent_takes_one_state_or_a_batch(agent):
    batch = np.stack([state(0), state(2)])
    assert agent.q_values(batch)[1] == pytest.approx(agent.q_values(state(2)), abs=1e-6)
    assert agent.act(batch).tolist() == [agent.act(state(0)), agent.act(state(2))]
    assert set(agent.act(batch.repeat(50, 0), epsilon=1)) == {0, 1}
    assert (agent.q_values(batch[:0]).shape, agent.act(batch[:0], epsilon=0.5).shape) == ((0, 2), (0,))
    for wrong in (state(0) / 255, state(0).transpose(1, 2, 0)):
        with pytest.raises(dqn.UserError, match=r"uint8 \[4, 84, 84\]"):
            agent.act(wrong)
