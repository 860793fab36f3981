"""The classic methods and the Atari code stay out of each other's imports."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import dqn

PACKAGE = Path(dqn.__file__).parent


def modules_loaded_by(*modules):
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def imports_in(path):
    """Read from the source, so that imports inside functions count too."""
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_the_methods_load_neither_torch_nor_plotting():
    loaded = modules_loaded_by(*(f"dqn.classic.{path.stem}" for path in PACKAGE.glob("classic/[!_]*.py")))
    assert "dqn.classic.bandits" in loaded
    assert not loaded & {"torch", "ale_py", "matplotlib"}


def test_the_command_does_not_load_torch():
    assert "torch" not in modules_loaded_by("dqn.cli.classic")


def test_only_its_own_command_imports_the_classic_package():
    importers = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        if not path.is_relative_to(PACKAGE / "classic")
        and any(name.startswith(("dqn.classic", "dqn.cli.classic")) for name in imports_in(path))
    }
    assert importers == {"cli/classic.py"}
