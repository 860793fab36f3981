"""Which code is running."""

import json
import platform
import shutil
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

_PACKAGES = ("dqn", "torch", "gymnasium", "ale-py", "numpy")
_CHECKOUT = Path(__file__).parents[2]


@cache
def provenance() -> dict[str, Any]:
    versions = {name: _version(name) for name in _PACKAGES}
    return {"versions": versions | {"python": platform.python_version()}, "commit": _commit()}


def describe_code(record: dict[str, Any]) -> str:
    """The version of dqn in a `provenance`, with its commit where one is known."""
    return f"dqn {record['versions']['dqn']}" + (f" ({record['commit']})" if record["commit"] else "")


def _version(package: str) -> str:
    return next((found.version for found in metadata.distributions(name=package)), "not installed")


def _commit() -> str | None:
    if (_CHECKOUT / ".git").exists() and shutil.which("git"):
        command = [
            "git",
            "--no-optional-locks",
            "describe",
            "--always",
            "--dirty",
            "--abbrev=12",
            "--exclude=*",
        ]
        return subprocess.run(command, cwd=_CHECKOUT, capture_output=True, text=True).stdout.strip() or None
    for installed in metadata.distributions(name="dqn"):  # pip notes the commit of a git+ install.
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id", "")[:12] or None
    return None
