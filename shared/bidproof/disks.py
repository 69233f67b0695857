"""What a path really names, and what to say when it cannot be written."""

from pathlib import Path


def names_a_descriptor(path: Path) -> bool:
    """Whether a path that exists, such as /dev/stdout, stands for something already open."""
    while path.parent.resolve() != Path("/dev/fd").resolve():
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    return True
