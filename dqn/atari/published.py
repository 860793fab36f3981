"""Published scores, and which of them an evaluation may be compared with.

Sources of the tables in `data/`:
- nips2013_scores: Mnih et al. 2013 (arXiv:1312.5602), Table 1.
- nature2015_scores: Mnih et al. 2015 (Nature 518:529), Extended Data Table 2. Games end at 18,000 frames.
- human_random_57: Wang et al. 2016, Table 2, as listed in DQN Zoo. Games end at 108,000 frames.
- atari5_weights: Aitchison, Sweetser and Hutter, "Atari-5".
"""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from dqn.protocol import Protocol


class Baseline(NamedTuple):
    random: float
    human: float
    source: str

    def normalize(self, score: float) -> float:
        """In percent: 0 is random play, 100 the human tester."""
        return 100 * (score - self.random) / (self.human - self.random)


class PaperScore(NamedTuple):
    score: float
    source: str


_HUMAN_TABLES = {
    18_000: ("nature2015_scores", "Mnih et al. 2015"),
    108_000: ("human_random_57", "Wang et al. 2016"),
}


@cache
def table(name: str) -> dict[str, dict[str, float]]:
    """One of the tables, by game and then by column."""
    rows = csv.DictReader(files("dqn.atari").joinpath(f"data/{name}.csv").read_text().splitlines())
    return {row["game"]: {key: float(row[key]) for key in row.keys() - {"game"} if row[key]} for row in rows}


def baseline(game: str, max_frames: int) -> Baseline | None:
    """Random and human scores under the same frame cap. The two tables differ on most games."""
    name, source = _HUMAN_TABLES.get(max_frames, ("", ""))
    row = table(name).get(game) if name else None
    return Baseline(row["random"], row["human"], source) if row else None


def paper_scores(game: str, protocol: Protocol) -> list[PaperScore]:
    """The papers' DQN scores that were measured in a comparable way."""
    if protocol.sticky_actions or protocol.epsilon != 0.05:
        return []
    scores = []
    # The 2013 paper states no frame cap, so a cap that cuts games short is not its protocol.
    if protocol.max_frames >= 108_000 and (row := table("nips2013_scores").get(game)):
        scores.append(PaperScore(row["dqn"], 'Mnih et al. 2013, after "10 million frames"'))
    if protocol.max_frames == 18_000 and (row := table("nature2015_scores").get(game)):
        scores.append(PaperScore(row["dqn"], "Mnih et al. 2015, after 50M steps"))
    return scores
