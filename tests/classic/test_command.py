import pytest
from matplotlib.image import imread

from dqn.cli import main

SMALL = {
    "bandits --problems 20 --rounds 30": "reinforcement comparison",
    "gridworld": "24.4",
    "cliff --runs 2 --episodes 5": "loops",
    "policy-gradient --runs 2 --updates 3": "advantage",
    "linucb --runs 2 --rounds 20": "hybrid LinUCB",
}


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")


@pytest.mark.parametrize(("command", "expected"), SMALL.items())
def test_prints_a_table_and_saves_a_plot(command, expected, capsys):
    main(["classic", *command.split()])
    assert expected in capsys.readouterr().out
    assert imread(f"classic-{command.split()[0]}.png").std() > 0


def test_the_seed_decides_the_table(capsys):
    def table(seed):
        main(f"classic linucb --runs 2 --rounds 20 --out plot.svg --seed {seed}".split())
        return capsys.readouterr().out

    assert table(1) == table(1) != table(2)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("bandits --problems 0", "problems"),
        ("bandits --rounds -1", "rounds"),
        ("bandits --seed -1", "seed"),
        ("gridworld --discount 1", "discount"),
        ("gridworld --out missing/plot.png", "missing/plot.png"),
        ("gridworld --out plot.txt", ".png"),
        ("cliff --epsilon 2", "epsilon"),
        ("cliff --runs 1", "runs"),
        ("policy-gradient --episodes 0", "episodes"),
        ("policy-gradient --step-size nan", "step-size"),
        ("linucb --seed -1", "seed"),
        ("linucb --actions 0", "actions"),
        ("linucb --runs 2 --alpha -1", "alpha"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(command, cause, capsys, tmp_path):
    with pytest.raises(SystemExit, match=r"^2$"):
        main(["classic", *command.split()])
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())
