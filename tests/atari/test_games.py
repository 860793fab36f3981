import pytest
from ale_py import ALEInterface, roms

from dqn.atari import published
from dqn.atari.games import UNPLAYABLE, find_game, playable_games
from dqn.errors import UserError
from dqn.protocol import Protocol


@pytest.mark.parametrize(
    "spelling",
    [
        "ms_pacman",
        "MsPacman",
        "Ms. Pac-Man",
        "ALE/MsPacman-v5",
        "MsPacmanNoFrameskip-v4",
        "ale_py:ALE/MsPacman-v5 ",
    ],
)
def test_games_as_people_write_them(spelling):
    assert find_game(spelling) == "ms_pacman"


def test_titles_from_the_papers():
    titles = ["Q*bert", "Montezuma's Revenge", "H.E.R.O.", "Up and Down", "River Raid", "Kung-Fu Master"]
    expected = ["qbert", "montezuma_revenge", "hero", "up_n_down", "riverraid", "kung_fu_master"]
    assert [find_game(title) for title in titles] == expected


def test_every_game_finds_itself():
    assert len(playable_games()) == 104
    assert [find_game(game) for game in playable_games()] == playable_games()


def test_the_unplayable_games_are_those_that_ale_says():
    refused = [
        game for game in roms.get_all_rom_ids() if not ALEInterface.isSupportedROM(roms.get_rom_path(game))
    ]
    assert sorted(refused) == list(UNPLAYABLE)
    with pytest.raises(UserError, match="one player"):
        find_game("Joust")


def test_a_misspelling_gets_a_suggestion():
    with pytest.raises(UserError, match="Did you mean breakout"):
        find_game("brekout")


def test_the_human_table_matches_the_frame_cap():
    assert published.baseline("pong", 18_000).human == 9.3
    assert published.baseline("pong", 108_000).human == 14.6
    assert published.baseline("pong", 5_000) is None
    assert published.baseline("tetris", 108_000) is None


def test_a_papers_score_applies_only_under_its_protocol():
    nature = Protocol(0.05, 18_000, 30, 0.0, 4)
    assert [paper.score for paper in published.paper_scores("breakout", nature)] == [401.2]
    assert [
        paper.score for paper in published.paper_scores("breakout", nature._replace(max_frames=108_000))
    ] == [168]
    assert not published.paper_scores("breakout", nature._replace(sticky_actions=0.25))
