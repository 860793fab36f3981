"""The resume state: one compressed, checksummed file, so that one rename commits all of it.

The layout is in docs/formats.md.
"""

import json
import struct
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import safetensors.torch
import torch
import zstandard  # It reads frames twice as fast as the standard library's compression.zstd.

from dqn.errors import UserError
from dqn.loop import Trainer
from dqn.runs.files import replacing
from dqn.runs.versions import FORMAT_VERSION, missing_settings

_SIZES = struct.Struct("<QQ")  # of the JSON part and of the safetensors part
_TRAILER = struct.Struct("<III")  # a frame that zstd skips: its magic number, its length, the CRC-32
_SKIPPABLE = (0x184D2A50, 4)
_FRAMES_AT_ONCE = 2048
_READ_SIZE = 2**22


def save_state(path: Path, trainer: Trainer, notes: dict[str, Any], extras: dict[str, torch.Tensor]) -> None:
    """Save the trainer, with the caller's own `notes` (JSON) and `extras`."""
    compressor = zstandard.ZstdCompressor(level=1).compressobj()
    checksum = 0
    with replacing(path) as file:
        for piece in _pieces(trainer, notes, extras):
            compressed = compressor.compress(piece)
            checksum = zlib.crc32(compressed, checksum)
            file.write(compressed)
        ending = compressor.flush()
        file.write(ending + _TRAILER.pack(*_SKIPPABLE, zlib.crc32(ending, checksum)))


class SavedState:
    """A state file whose checksum has been verified."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            if not _is_whole(file, path.stat().st_size):
                raise UserError(
                    f"{path} is damaged, so the run can't continue; its agents are unaffected. "
                    "Restore the file from a copy, or start afresh with --name."
                )
        with self._open() as stream:
            header_size, self._tensors_size = _SIZES.unpack(stream.read(_SIZES.size))
            self.header = json.loads(stream.read(header_size))
            self._tensors_start = stream.tell()
        missing = missing_settings(self.header["format_version"], path)
        self.step: int = self.header["step"]
        self.rows: int = self.header["replay_rows"]
        self.notes: dict[str, Any] = self.header["notes"]
        self.settings: dict[str, Any] = missing | self.notes.pop("settings")

    def restore(self, trainer: Trainer) -> dict[str, torch.Tensor]:
        """Put the trainer back as it was, in place. Returns the extras."""
        with self._open() as stream:
            stream.seek(self._tensors_start)
            tensors = safetensors.torch.load(stream.read(self._tensors_size))
            learner = _section("learner.", tensors)
            if _shapes(learner) != _shapes(trainer.learner.tensors()):
                raise UserError(
                    f"The network saved in {self.path} has another shape than the one that the given "
                    "environment and network make. Give the run's own, or start afresh with --name."
                )
            trainer.learner.restore(learner)
            trainer.replay.restore(
                {name: array.numpy() for name, array in _section("replay.", tensors).items()}
            )
            for frames in trainer.replay.used_frames.split(_FRAMES_AT_ONCE):
                on_host = frames.cpu()  # The same memory, unless the frames are on a GPU.
                stream.readinto(on_host.numpy().data)
                frames.copy_(on_host)
        trainer.step = self.step
        trainer.rng.bit_generator.state = self.header["rng"]
        trainer.recent_scores.extend(self.header["recent_scores"])
        return _section("extras.", tensors)

    def _open(self) -> zstandard.ZstdDecompressionReader:
        return zstandard.ZstdDecompressor().stream_reader(self.path.open("rb"), _READ_SIZE)


def _pieces(trainer: Trainer, notes: dict[str, Any], extras: dict[str, torch.Tensor]) -> Iterator[Any]:
    header = {
        "format_version": FORMAT_VERSION,
        "step": trainer.step,
        "replay_rows": trainer.replay.rows,
        "rng": trainer.rng.bit_generator.state,
        "recent_scores": list(trainer.recent_scores),
        "notes": notes | {"settings": asdict(trainer.settings)},
    }
    replay = {name: torch.from_numpy(array) for name, array in trainer.replay.state().items()}
    sections = {"learner.": trainer.learner.tensors(), "replay.": replay, "extras.": extras}
    tensors = {
        prefix + name: tensor.cpu().contiguous()
        for prefix, section in sections.items()
        for name, tensor in section.items()
    }
    parts = json.dumps(header).encode(), safetensors.torch.save(tensors)
    yield _SIZES.pack(*map(len, parts))
    yield from parts
    for frames in trainer.replay.used_frames.split(_FRAMES_AT_ONCE):
        yield frames.cpu().numpy().data


def _is_whole(file: BinaryIO, size: int) -> bool:
    checksum, end = 0, size - _TRAILER.size
    for start in range(0, end, _READ_SIZE):
        checksum = zlib.crc32(file.read(min(_READ_SIZE, end - start)), checksum)
    return file.read() == _TRAILER.pack(*_SKIPPABLE, checksum)


def _section(prefix: str, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _shapes(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
