from dataclasses import asdict

import pytest

from dqn.errors import UserError
from dqn.presets import PRESETS, configure


def test_the_default_is_the_2015_paper():
    """Extended Data Table 1."""
    settings, options = configure("breakout")
    paper = {
        "batch_size": 32,
        "replay_capacity": 1_000_000,
        "target_period": 10_000,
        "discount": 0.99,
        "frame_skip": 4,
        "update_period": 4,
        "learning_rate": 0.00025,
        "rmsprop_decay": 0.95,
        "epsilon_final": 0.1,
        "epsilon_decay_steps": 1_000_000,
        "learning_starts": 50_000,
        "noop_max": 30,
    }
    assert paper.items() <= asdict(settings).items()
    assert options.steps == 50_000_000


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("dqn2013", set()),
        ("dqn2015", set()),
        ("dopamine", set()),
        ("double", {"double"}),
        ("rainbow", {"double", "dueling", "noisy", "prioritized", "n_step", "head"}),
    ],
)
def test_a_paper_has_only_its_own_extensions(preset, expected):
    settings = asdict(configure("pong", preset)[0])
    off = dict.fromkeys(
        [
            "double",
            "dueling",
            "noisy",
            "prioritized",
            "munchausen",
            "layer_norm",
            "motion_gain",
            "average_steps",
        ],
        0,
    )
    assert {
        name for name, value in (off | {"n_step": 1, "head": "scalar"}).items() if settings[name] != value
    } == expected


def test_only_2013_space_invaders_has_a_setting_of_its_own():
    assert [name for name, preset in PRESETS.items() if preset.flags_by_game] == ["dqn2013"]
    assert configure("space_invaders", "dqn2013")[0].frame_skip == 3
    assert configure("pong", "dqn2013")[0].frame_skip == 4


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ({"double": True, "target_period": 0}, "second opinion"),
        ({"munchausen": True, "double": True}, "none to pick"),
        ({"munchausen": True, "head": "c51"}, "fixed atoms"),
        ({"head": "qr", "loss": "squared"}, "its own loss"),
        ({"value_min": 10}, "below"),
        ({"replay_capacity": 100}, "at least 144"),
    ],
)
def test_a_senseless_combination_is_refused_with_the_reason(flags, reason):
    with pytest.raises(UserError, match=reason):
        configure("pong", **flags)
