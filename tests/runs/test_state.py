from pathlib import Path

import numpy as np
import pytest
import torch
import zstandard
from torch.testing import assert_close

from dqn.errors import UserError
from dqn.learning.optimizers import OPTIMIZERS
from dqn.runs.state import SavedState, save_state
from tests.worlds import EXTENSIONS, run_to, tiny_trainer

PATH = Path("state.zst")
# The real convolutions, as it is their channels-last weights that a careless restore gets wrong.
REAL = {"torso": None, "network": "small", "batch_size": 4, "dense_units": 8}
CASES = EXTENSIONS | {
    f"{name}-{precision}": REAL | {"optimizer": name, "precision": precision}
    for name in OPTIMIZERS
    for precision in ("fp32", "bf16")
}


@pytest.mark.parametrize("flags", CASES.values(), ids=CASES)
def test_save_load_update_equals_update_bit_for_bit(flags):
    flags = flags | {"replay_capacity": 80, "target_period": flags.get("target_period", 12)}
    original, rounds = tiny_trainer(**flags)
    run_to(116, original, rounds)
    save_state(PATH, original, {"note": 1}, {"extra": torch.ones(2)})
    restored, _ = tiny_trainer(**flags, seed=1)
    saved = SavedState(PATH)
    assert (saved.restore(restored)["extra"].tolist(), saved.notes) == ([1, 1], {"note": 1})
    for trainer in (original, restored):
        for step in (120, 124):
            trainer.learn_up_to(step)
    assert_close(restored.learner.tensors(), original.learner.tensors(), atol=0, rtol=0)
    assert torch.equal(restored.replay.frames, original.replay.frames)
    np.testing.assert_equal(restored.replay.state(), original.replay.state())
    assert restored.recent_scores == original.recent_scores


def test_any_damage_is_detected():
    trainer, rounds = tiny_trainer()
    run_to(120, trainer, rounds)
    save_state(PATH, trainer, {}, {})
    whole = PATH.read_bytes()
    for position in [0, len(whole) - 1, *np.random.default_rng(0).integers(len(whole), size=30)]:
        flipped = whole[:position] + bytes([whole[position] ^ 4]) + whole[position + 1 :]
        for spoilt in (flipped, whole[:position]):
            PATH.write_bytes(spoilt)
            with pytest.raises(UserError, match="damaged"):
                SavedState(PATH)


def test_the_file_is_plain_zstd_that_ends_with_the_frames():
    trainer, rounds = tiny_trainer(envs=64, learning_starts=10_000, replay_capacity=10_000)
    run_to(4_200, trainer, rounds)  # More frames than are handled at once.
    save_state(PATH, trainer, {}, {})
    plain = zstandard.ZstdDecompressor().stream_reader(PATH.read_bytes(), read_across_frames=True).read()
    assert plain.endswith(trainer.replay.used_frames.numpy().tobytes())
    restored, _ = tiny_trainer(envs=64, replay_capacity=10_000)
    SavedState(PATH).restore(restored)
    assert torch.equal(restored.replay.frames, trainer.replay.frames)
