from pathlib import Path

import pytest
from matplotlib.image import imread

from dqn.presets import configure
from dqn.protocol import Protocol
from dqn.runs.evaluations import EvaluationRow, evaluations_to_bytes
from dqn.runs.folder import RunConfig, RunFolder, Status
from tests.commands import exit_status, read_csv


def make_run(
    game="pong", seed=0, score=0.0, steps=1_000, state="finished", commit="abc", where=None, **flags
):
    """Games score `score`. Evaluations add a thousandth of the step; that of the final best agent adds 5."""
    settings, options = configure(game, seed=seed, **flags)
    folder = RunFolder(Path("runs", where or f"run{len(list(Path().glob('runs/*')))}"))
    folder.path.mkdir(parents=True)
    folder.write_config(RunConfig(settings, options, [{"versions": {"dqn": "1"}, "commit": commit}]))
    folder.write_status(Status(state, steps, score, 1, 60))
    folder.episodes.write_text(
        "step,score,length\n" + "".join(f"{s},{score},9\n" for s in range(20, steps + 1, 20))
    )
    folder.held_out.write_text(
        "step,mean_max_q\n" + "".join(f"{s},{s}\n" for s in range(100, steps + 1, 100))
    )
    held = [(step, "last", "periodic", step / 1000) for step in range(500, steps + 1, 500)]
    held += [(steps, "last", "final", steps / 1000), (steps, "best", "final", 5)] * (state == "finished")
    protocol = str(Protocol.of(settings))
    rows = [
        EvaluationRow(step, agent, step, why, protocol, 0, score + more, 9, 0)
        for step, agent, why, more in held
    ]
    folder.evaluations.write_bytes(evaluations_to_bytes(rows))
    return folder


def report(*more):
    assert exit_status("report", "runs", "--out", "out", *more) == 0
    return Path("out/report.md").read_text("utf-8")


def column(sheet, *names):
    return [tuple(row[name] for name in names) for row in read_csv(f"out/{sheet}.csv")]


def test_seeds_are_pooled_and_set_beside_the_published_scores():
    make_run(seed=0, score=6.3)
    make_run(seed=1, score=10.3)
    assert "| pong | dqn2015 | last | 1,000 | 2 |" in report()
    assert column(
        "scores", "agent", "score", "worst_seed", "human", "dqn_2013", "dqn_2015", "human_normalized"
    ) == [
        ("last", "9.3", "7.3", "9.3", "20", "18.9", "100"),
        ("best", "13.3", "11.3", "9.3", "20", "18.9", "113.3333333"),
    ]
    points = column("curves", "curve", "mean", "min", "max")
    assert {point[1:] for point in points if point[0] == "training_score"} == {("8.3", "6.3", "10.3")}
    assert points[-1] == ("held_out_q", "1000", "1000", "1000")
    assert imread("out/curves-pong.png").std() > 0
    assert imread("out/aggregates.png").std() > 0


def test_an_unfinished_seed_holds_the_pool_to_a_step_that_all_have_reached():
    make_run(seed=0, steps=2_000)
    make_run(seed=1, steps=700, state="running").episodes.open("a").write("72")
    report()
    assert column("scores", "steps", "evaluation", "score") == [("500", "periodic", "0.5")] * 2
    assert max(int(step) for (step,) in column("curves", "step")) == 700


def test_arms_are_labelled_by_what_differs_and_never_pooled():
    for flags in ({}, {"target_period": 0}, {"name": "again"}, {"preset": "fast"}):
        make_run(**flags)
    report()
    assert set(column("scores", "arm", "seeds", "human")) == {
        ("dqn2015 target-period=10k", "1", "9.3"),
        ("dqn2015 target-period=0", "1", "9.3"),
        ("dqn2015 target-period=10k (again)", "1", "9.3"),
        ("fast", "1", "14.6"),
    }
    assert set(column("aggregates", "low", "high")) == {("", "")}


def test_a_presets_own_setting_for_one_game_makes_no_arm():
    for game in ("pong", "space_invaders"):
        make_run(game, preset="dqn2013")
    report()
    assert set(column("aggregates", "arm", "games")) == {("dqn2013", "2")}


def test_trouble_is_named_and_kept_out_of_the_numbers():
    make_run(seed=0, commit="def")
    make_run(seed=0, steps=500, where="copy")
    make_run(seed=1, state="diverged", where="wild")
    make_run(seed=2, where="torn").episodes.write_text("step,score,length\n1,two,3\n")
    make_run(seed=3, where="blank").config.write_text("")
    make_run("tetris")
    page = report()
    for words in (
        "copy repeats",
        "wild diverged",
        "torn is damaged",
        "blank is damaged",
        "Mixed code",
        "tetris has no",
    ):
        assert words in page
    assert column("scores", "game", "seeds", "diverged")[0] == ("pong", "1", "1")
    assert set(column("aggregates", "games")) == {("1",)}


def test_a_reference_is_overlaid_and_users_text_stays_text():
    make_run(where="<b>|*x*")
    Path("theirs.csv").write_text("game,source,frames,mean,min,max\npong,=1+$\\a$,2000,3,2,4\n")
    assert r"\<b\>\|\*x\*" in report("--reference", "theirs.csv")
    assert column("curves", "arm", "step", "mean")[-1] == ("'=1+$\\a$", "500", "3")


@pytest.mark.parametrize("steps", [0, 10])
def test_a_run_that_has_only_begun_is_reported(steps):
    make_run(steps=steps, state="running")
    assert "unfinished" in report()
