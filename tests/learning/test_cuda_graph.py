"""The buffers and the self-check run on the CPU, around stand-ins for capture. The rest needs a card."""

import copy
import json
from pathlib import Path

import pytest
import torch
from torch.nn.utils import parameters_to_vector
from torch.testing import assert_close

import dqn
from dqn.errors import RunError, UserError
from dqn.learning import device
from dqn.learning.cuda_graph import GraphEngine
from dqn.presets import PRESETS
from tests.worlds import EXTENSIONS, SMALL_ATARI, Corridor, load_tiny, run_to, state, tiny_trainer, train_tiny

BUILT_IN = {name: flags | {"network": "small"} for name, flags in EXTENSIONS.items()} | {
    name: {"preset": name} for name in PRESETS
}
SGD = {"optimizer": "sgd", "learning_rate": 0.01}  # The others blow up rounding errors in tiny gradients.


def faithful(function):
    function()  # Like real warm-up, this trains.
    return function


@pytest.mark.parametrize("stage_frames", [False, True])
@pytest.mark.parametrize("flags", EXTENSIONS.values(), ids=EXTENSIONS)
def test_a_faithful_capture_changes_nothing(flags, stage_frames):
    # Seven emulators make rounds of three updates and of four, so both graphs get used.
    trainers = [tiny_trainer(**flags, envs=7, update_period=2, epsilon_final=0.2) for _ in range(2)]
    plain, graphed = (trainer for trainer, _ in trainers)
    run_to(112, *trainers[1])
    graphed.engine = GraphEngine(graphed.learner, graphed.replay.frames, stage_frames, capture=faithful)
    for trainer, rounds in trainers:
        run_to(154, trainer, rounds)
    assert_close(graphed.learner.tensors(), plain.learner.tensors(), atol=0, rtol=0)
    assert torch.equal(graphed.replay.used_frames, plain.replay.used_frames)


def does_nothing(learner):
    def capture(function):
        result = function()
        return lambda: result

    return capture


def with_own(part):
    """A graph that keeps its own copy of a part of the learner, as if it held a stale address."""

    def capture_for(learner):
        def capture(function):
            stale = copy.deepcopy(getattr(learner, part))

            def replay():
                live = getattr(learner, part)
                setattr(learner, part, stale)
                result = function()
                setattr(learner, part, live)
                return result

            return replay

        return capture

    return capture_for


def fails(learner):
    def capture(function):
        raise RuntimeError("operation not permitted when stream is capturing\nmore")

    return capture


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (does_nothing, "outputs"),
        (with_own("target"), "outputs"),
        (with_own("optimizer"), "off the plain"),
        (fails, "not permitted"),
    ],
)
def test_a_wrong_graph_never_trains(broken, message):
    trainer, _ = tiny_trainer()
    with pytest.raises(RunError, match=f"{message}.*--no-cuda-graph"):
        GraphEngine(trainer.learner, trainer.replay.frames, capture=broken(trainer.learner))


@pytest.mark.cuda
@pytest.mark.parametrize("flags", EXTENSIONS.values(), ids=EXTENSIONS)
def test_graphs_train_as_the_plain_path_does(flags):
    trainers = [tiny_trainer(**flags, device="cuda", cuda_graph=graph) for graph in (False, True)]
    for trainer, rounds in trainers:
        run_to(148, trainer, rounds)
    assert_close(*(trainer.learner.tensors() for trainer, _ in trainers), atol=2e-3, rtol=1e-2)


@pytest.mark.cuda
@pytest.mark.parametrize("flags", BUILT_IN.values(), ids=BUILT_IN)
def test_the_card_makes_the_updates_that_the_cpu_makes(flags):
    changes = []
    for where in ("cpu", "cuda"):
        trainer, rounds = tiny_trainer(torso=None, **flags | SGD, device=where)
        before = parameters_to_vector(weight.contiguous() for weight in trainer.learner.weights)
        with trainer.hardware.tuned():
            run_to(112, trainer, rounds)
        after = parameters_to_vector(weight.contiguous() for weight in trainer.learner.weights)
        changes.append((after - before).cpu())
    assert (changes[1] - changes[0]).norm() < 0.01 * changes[0].norm()


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["auto", "fp32", "bf16"])
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_captures_and_trains(preset, precision):
    flags = {"steps": 640, "learning_starts": 320, "eval_episodes": 0, "precision": precision}
    assert dqn.train("pong", preset, device="cuda", quiet=True, **flags).step == 640


@pytest.mark.cuda
@pytest.mark.parametrize("reserve", [device.GPU_RESERVE_BYTES, 10**15], ids=["on the card", "on the host"])
def test_q_star_is_learnt_wherever_the_frames_lie(reserve, monkeypatch):
    monkeypatch.setattr(device, "GPU_RESERVE_BYTES", reserve)
    train_tiny(steps=1_500, device="cuda")
    assert load_tiny().q_values([state(place) for place in range(3)]) == pytest.approx(
        Corridor.exact_q(), abs=0.02
    )


@pytest.mark.cuda
def test_a_run_moves_between_cpu_and_gpu():
    for steps, where in ((100, "cuda"), (200, "cpu"), (300, "cuda")):
        result = dqn.train("pong", run_dir="run", steps=steps, **SMALL_ATARI | {"device": where})
    assert [start["step"] for start in json.loads(Path("run/config.json").read_text())["starts"]] == [
        0,
        100,
        200,
    ]
    on_cpu, on_gpu = (
        dqn.load(result.run_dir, device=where).q_values(state(0, 1)) for where in ("cpu", "cuda")
    )
    assert on_cpu == pytest.approx(on_gpu, abs=1e-5)


@pytest.mark.cuda
def test_the_card_plays_the_games_that_the_cpu_plays():
    path = Path(__file__).parents[2] / "checkpoints/space_invaders.safetensors"
    on_cpu, on_gpu = (
        dqn.evaluate(dqn.load(path, device=where), 3, max_frames=800) for where in ("cpu", "cuda")
    )
    assert on_gpu.scores == on_cpu.scores
    assert on_gpu.mean > 0


@pytest.mark.cuda
def test_a_card_that_is_not_there_is_refused():
    with pytest.raises(UserError, match="no cuda:99"):
        device.choose_device("cuda:99")
