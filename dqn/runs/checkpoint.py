"""The agent's file: fp32 weights in safetensors, with all that evaluation needs as metadata."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from dqn.config import Settings
from dqn.errors import UserError
from dqn.runs.versions import FORMAT_VERSION, missing_settings

FORMAT = "dqn-agent"


@dataclass(frozen=True)
class Checkpoint:
    settings: Settings
    action_names: tuple[str, ...]
    step: int
    weights: dict[str, np.ndarray]
    record: dict[str, Any] = field(default_factory=dict)
    """How the agent had scored when it was saved."""

    def to_bytes(self) -> bytes:
        metadata = {
            "format": FORMAT,
            "format_version": str(FORMAT_VERSION),
            "settings": json.dumps(asdict(self.settings)),
            "action_names": json.dumps(self.action_names),
            "step": str(self.step),
            "record": json.dumps(self.record),
        }
        return safetensors.numpy.save(self.weights, metadata | {"crc32": _checksum(metadata, self.weights)})

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        if not path.is_file():
            raise UserError(f"There is no checkpoint at {path}.")
        try:
            with safe_open(path, framework="np") as file:
                metadata = file.metadata() or {}
                if metadata.get("format") != FORMAT:
                    raise UserError(f"{path} is a safetensors file, but not a dqn checkpoint.")
                missing = missing_settings(metadata.get("format_version"), path)
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, OSError, TypeError) as error:
            raise UserError(f"{path} is cut off, damaged, or not a dqn checkpoint ({error}).") from error
        if metadata.pop("crc32", None) != _checksum(metadata, weights):
            raise UserError(f"{path} is damaged: its checksum doesn't match. Use another copy of it.")
        settings = Settings(**missing | json.loads(metadata["settings"]))
        action_names = tuple(json.loads(metadata["action_names"]))
        return cls(settings, action_names, int(metadata["step"]), weights, json.loads(metadata["record"]))


def _checksum(metadata: dict[str, str], weights: dict[str, np.ndarray]) -> str:
    checksum = zlib.crc32(json.dumps(metadata, sort_keys=True).encode())
    for name in sorted(weights):
        checksum = zlib.crc32(weights[name].tobytes(), checksum)
    return f"{checksum:08x}"
