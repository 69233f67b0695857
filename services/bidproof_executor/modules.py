"""Imports a user's Python file."""

import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from bidproof.agent import Handler
from bidproof.errors import Invalid
from bidproof.values import sha256


def load_function(path: Path, name: str) -> Handler:
    function: Handler | None = getattr(load_module(path), name, None)
    if not callable(function):
        raise Invalid(f"{path} defines no function {name}")
    return function


def load_module(path: Path) -> ModuleType:
    """Run a file once, as a module that can import the files beside it."""
    location = path.resolve()
    # Not its own name, which may be that of a module already in use.
    name = f"bidproof_agent_{sha256(bytes(location))[:12]}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, location)
    if spec is None or not location.is_file():
        raise Invalid(
            f"{path} is not a Python file" if path.exists() else f"there is no file {path}"
        )
    if str(location.parent) not in sys.path:
        sys.path.insert(0, str(location.parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # From the source: cached bytecode misses an edit made within the same second.
        exec(compile(location.read_bytes(), location, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(location)]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        raise Invalid(f"cannot load {place}: {type(error).__name__}: {error}") from error
    return module
