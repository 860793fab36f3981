"""Repeating a command always does the right thing."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

import dqn
from dqn import monitor, presets, session, training
from dqn.runs.checkpoint import Checkpoint
from dqn.runs.folder import RunFolder
from dqn.runs.plan import plan_run
from dqn.runs.state import SavedState
from tests.commands import assert_one_history, contents, curves, read_csv, wait_until
from tests.worlds import EXTENSIONS, SMALL_ATARI, Corridor, Stripes, load_tiny, train_tiny


def resume(run_dir="run", **flags):
    """With no game, as `dqn train --run-dir DIR`."""
    return dqn.train(run_dir=run_dir, **flags)


def train_pong(**flags):
    return dqn.train("pong", **SMALL_ATARI | {"run_dir": "run", "eval_episodes": 0} | flags)


@pytest.fixture(autouse=True)
def few_held_out_states(monkeypatch):
    monkeypatch.setattr("dqn.monitor.HELD_OUT_STATES", 8)


def test_a_finished_run_says_so_and_changes_nothing_even_without_its_state(capsys):
    train_tiny(steps=120)
    shutil.rmtree("run/state")
    before = contents("run")
    assert train_tiny(steps=120, quiet=False).step == 120
    assert "is finished" in capsys.readouterr().out
    with pytest.raises(dqn.UserError, match=r"missing.*--name"):
        train_tiny(steps=200)
    assert contents("run") == before


def test_the_saved_agent_is_the_averaged_one():
    def output_bias(name, **flags):
        train_tiny(run_dir=name, **flags)
        return load_tiny(name).network.output.bias.tolist()

    untrained = output_bias("untrained", steps=40)
    assert output_bias("averaged", steps=140, average_steps=10**9) == pytest.approx(untrained, abs=1e-6)
    assert output_bias("newest", steps=140) != pytest.approx(untrained, abs=1e-3)


@pytest.mark.parametrize("flags", EXTENSIONS.values(), ids=EXTENSIONS)
def test_more_steps_extend_a_run_with_its_counters(flags):
    flags = flags | {"epsilon_final": 0, "epsilon_decay_steps": 100, "log_period": 20}
    train_tiny(steps=140, **flags)
    seconds = SavedState(Path("run/state/state.zst")).notes["seconds"]
    train_tiny(steps=180, **flags)
    epsilons = dict(assert_one_history("run")["train/epsilon"])
    assert [epsilons[step] for step in (120, 140, 160, 180)] == pytest.approx([0.8, 0.6, 0.4, 0.2])
    saved = SavedState(Path("run/state/state.zst"))
    assert saved.rows == 180 // 4 + 2
    assert saved.notes["seconds"] > seconds


def test_the_folder_alone_continues_a_moved_run_after_its_preset_changed(monkeypatch):
    train_pong(steps=60)
    Path("run").rename("another name")
    monkeypatch.setitem(presets.PRESETS, "dqn2015", presets.Preset("", {"learning_rate": 1.0}))
    assert resume("another name").step == 60
    assert resume("another name", steps=80).step == 80
    assert dqn.load("another name").settings.learning_rate == 2.5e-4


def test_more_steps_lift_a_stop_score_that_was_inherited_and_reached():
    stopped = train_pong(steps=400, max_frames=8, stop_at_score=0).step
    assert stopped < 80
    assert train_pong(steps=800, max_frames=8, stop_at_score=0).step == resume().step == stopped
    assert resume(steps=100).step == 100


def test_other_settings_are_refused_with_the_differences():
    train_tiny(steps=8)
    before = contents("run")
    with pytest.raises(
        dqn.UserError, match=r"--discount is 0\.8 there, not 0\.5; --seed is 0 there, not 2.*\n.*--name"
    ):
        train_tiny(steps=16, discount=0.5, seed=2)
    assert contents("run") == before


def test_a_new_name_never_continues_the_run_in_a_given_folder():
    train_tiny(steps=8)
    with pytest.raises(dqn.UserError, match="drop --run-dir"):
        train_tiny(steps=16, name="fresh")


def test_an_edited_config_is_refused():
    train_pong(steps=8)
    config = Path("run/config.json")
    config.write_text(config.read_text().replace('"n_step": 1', '"n_step": 2'))
    with pytest.raises(dqn.UserError, match="differs"):
        resume(steps=16)


@pytest.mark.parametrize(
    "files", [{"thesis.tex": ""}, {"config.json": '{"model": "bert"}'}, {"config.json": "[1"}]
)
def test_a_folder_that_holds_something_else_is_refused(files):
    Path("run").mkdir()
    for name, text in files.items():
        Path("run", name).write_text(text)
    with pytest.raises(dqn.UserError, match=r"something other.*--name"):
        train_tiny(steps=8)
    assert {path.name: data.decode() for path, data in contents("run").items()} == files


def test_a_live_run_is_refused():
    train_tiny(steps=8)
    folder = RunFolder(Path("run"))
    with folder.locked(), pytest.raises(dqn.UserError, match="Another process"):
        assert folder.is_live()
        train_tiny(steps=16)
    assert not folder.is_live()


def test_a_resume_on_other_code_says_so_and_is_recorded(monkeypatch, capsys):
    train_tiny(steps=8)
    other = training.provenance() | {"commit": "abc123"}
    monkeypatch.setattr(training, "provenance", lambda: other)
    train_tiny(steps=16)
    assert "abc123" in capsys.readouterr().err
    first, second = json.loads(Path("run/config.json").read_text())["starts"]
    assert (first["step"], second["step"], second["commit"]) == (0, 8, "abc123")


@pytest.mark.parametrize("prioritized", [False, True])
def test_divergence_ends_the_run_and_replaces_nothing(prioritized, monkeypatch):
    flags = {"prioritized": prioritized, "save_seconds": 0}
    train_tiny(steps=120, **flags)
    monkeypatch.setattr(Corridor, "REWARDS", [[float("nan")] * 2] * 4)
    with pytest.raises(dqn.RunError, match="stopped being finite"):
        train_tiny(steps=400, **flags)
    assert RunFolder(Path("run")).read_status().state == "diverged"
    assert load_tiny(at="best").step == 120
    assert all(weight.isfinite().all() for weight in load_tiny().network.parameters())
    assert SavedState(Path("run/state/state.zst")).step == load_tiny().step < 200


def test_a_run_stopped_in_its_closing_evaluation_makes_it_up(monkeypatch):
    play = monitor.play

    def interrupted(*arguments, **keywords):
        signal.raise_signal(signal.SIGTERM)
        return play(*arguments, **keywords)

    with monkeypatch.context() as patch, pytest.raises(dqn.Interrupted):
        patch.setattr(monitor, "play", interrupted)
        train_tiny(steps=120)
    assert not Path("run/best.safetensors").exists()
    assert train_tiny(steps=120).agent_path.name == "best.safetensors"
    assert [step for step, _ in assert_one_history("run")["eval/score"]] == [120]


def test_only_three_failed_saves_in_a_row_end_the_run(monkeypatch, capsys):
    works, save = iter([True, False, False, True, False, False, False]), session.save_state

    def flaky(*arguments):
        if not next(works):
            raise OSError(28, "No space left on device")
        save(*arguments)

    monkeypatch.setattr(session, "save_state", flaky)
    with pytest.raises(dqn.RunError, match=r"3 saves in a row.*No space.*step 16"):
        train_tiny(steps=400, save_seconds=0)
    assert capsys.readouterr().err.count("training goes on") == 4


def lose_the_steps_from_120_to_240():
    flags = {"log_period": 20, "eval_episodes": 1}
    train_tiny(steps=120, **flags)
    kept = {
        path: data for path, data in contents("run").items() if path.name in ("state.zst", "last.safetensors")
    }
    train_tiny(steps=240, **flags)
    for path, data in kept.items():
        path.write_bytes(data)
    with Path("run/episodes.csv").open("a") as file:
        file.write("2")  # A line that a crash cut short.
    train_tiny(steps=160, **flags)


def test_lost_steps_leave_no_trace_in_the_logs():
    lose_the_steps_from_120_to_240()
    logged = assert_one_history("run")
    assert [step for step, _ in logged["train/epsilon"]] == list(range(20, 161, 20))
    assert [step for step, _ in logged["eval/score"]] == [120, 160]
    for name in ("evaluations", "held_out"):
        assert [row["step"] for row in read_csv(f"run/{name}.csv")] == ["120", "160"]


@pytest.mark.parametrize("fast_loader", ["true", "false"])
def test_a_real_tensorboard_shows_one_history(fast_loader):
    lose_the_steps_from_120_to_240()
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    flags = ["--logdir=.", "--host=127.0.0.1", f"--port={port}", f"--load_fast={fast_loader}"]
    server = subprocess.Popen([sys.executable, "-m", "tensorboard.main", *flags], stderr=subprocess.DEVNULL)

    def fetch(path):
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return json.load(direct.open(f"http://127.0.0.1:{port}/data/{path}"))
        except OSError:
            return []

    def steps(tag):
        return [step for _, step, _ in fetch(f"plugin/scalars/scalars?run=run&tag={tag}")]

    try:
        wait_until(lambda: steps("eval/score")[-1:] == [160], server, pause=0.2)
        assert fetch("runs") == ["run"]
        for tag, points in curves("run").items():
            assert steps(tag) == [step for step, _ in points]
    finally:
        server.terminate()
        server.wait()


def test_a_network_of_another_shape_is_refused(monkeypatch):
    train_tiny(steps=8)
    monkeypatch.setattr(Stripes, "forward", lambda self, pictures: pictures[:, -1, :9, 0])
    with pytest.raises(dqn.UserError, match="another shape"):
        train_tiny(steps=16)
    assert Checkpoint.read(Path("run/last.safetensors")).step == 8


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ({"game": "ALE/MsPacman-v5"}, "ms_pacman-dqn2015-seed0"),
        ({"game": "pong", "target_period": "10k", "steps": 5, "precision": "fp32"}, "pong-dqn2015-seed0"),
        (
            {
                "game": "pong",
                "learning_rate": "1e-4",
                "double": True,
                "max_pool": False,
                "name": "b",
                "seed": 2,
            },
            "pong-dqn2015-no-max-pool-double-learning-rate=0.0001-b-seed2",
        ),
    ],
)
def test_the_folders_name_explains_the_run(typed, name):
    assert plan_run(typed).folder.path == Path("runs", name)
