"""Imports a user's Python file, under a name that child processes can import too.

The file's own name may be that of a module already in use, so it is named as a submodule of this
one. A child that unpickles one of its functions thus imports this module first, and with it the
finder below.
"""

import importlib.util
import sys
import traceback
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from bidproof.agent.agent import Handler
from bidproof.errors import Invalid
from bidproof.protocol.json_values import sha256
from bidproof_executor.builds.python_files import loading

__path__: list[str] = []


def load_function(path: Path, name: str) -> Handler:
    function: Handler | None = getattr(load_module(path), name, None)
    if not callable(function):
        raise Invalid(f"{path} defines no function {name}")
    return function


def load_module(path: Path) -> ModuleType:
    """Run a file once, as a module that can import the files beside it."""
    location = path.resolve()
    name = _name_of(location)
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
        source = location.read_bytes()
        with loading(location, source, module):
            exec(_compiled(location, source), vars(module))
    except Exception as error:
        del sys.modules[name]
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(location)]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        raise Invalid(f"cannot load {place}: {type(error).__name__}: {error}") from error
    return module


def _name_of(file: Path) -> str:
    return f"{__name__}.file_{sha256(bytes(file))[:12]}"


def _compiled(file: Path, source: bytes | None = None) -> CodeType:
    # From the source: cached bytecode misses an edit made within the same second.
    return compile(file.read_bytes() if source is None else source, file, "exec")


class _ChildLoader(SourceFileLoader):
    """Finds a file again in a child, to which multiprocessing has given its parent's `sys.path`."""

    @classmethod
    def find_spec(cls, name: str, *_: object) -> ModuleSpec | None:
        if name.startswith(f"{__name__}."):
            for file in (file for folder in sys.path for file in Path(folder).glob("*.py")):
                if _name_of(file) == name:
                    loader = cls(name, str(file))
                    return importlib.util.spec_from_file_location(name, file, loader=loader)
        return None

    def exec_module(self, module: ModuleType) -> None:
        import multiprocessing  # which only a child is sure to need

        # The file has no `__main__` block for `set_start_method`, which may be called only once.
        inherited = multiprocessing.get_start_method(allow_none=True)
        multiprocessing.set_start_method(None, force=True)
        exec(_compiled(Path(self.path)), vars(module))
        multiprocessing.set_start_method(inherited, force=True)


sys.meta_path.append(_ChildLoader)
