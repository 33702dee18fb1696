"""The folders that keep adapters which were compiled on first use."""

import os
import stat
import tempfile
from pathlib import Path


def chosen_folder() -> Path | None:
    chosen = os.environ.get("COLLSHIM_CACHE_DIR", "").strip()
    # Path.expanduser() would raise for a user who has no home.
    return Path(os.path.expanduser(chosen)).absolute() if chosen else None  # noqa: PTH111


def home_folder() -> Path | None:
    """None for a user with neither HOME nor an entry in passwd."""
    try:
        base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    except (RuntimeError, KeyError):
        return None
    return Path(base, "collshim").absolute()


def temporary_folder() -> Path:
    """Has a fixed name, so that other ranks and later jobs find it. See make_private()."""
    return Path(tempfile.gettempdir(), f"collshim-adapters-{os.geteuid()}")


def make_private(path: Path) -> None:
    """Makes the file's folder, and refuses if another user could have put code there."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    folder = path.parent.lstat()
    if not stat.S_ISDIR(folder.st_mode) or folder.st_uid != os.geteuid() or folder.st_mode & 0o077:
        raise PermissionError("it is not a folder that is this user's alone")
    if os.path.lexists(path) and path.lstat().st_uid != os.geteuid():
        raise PermissionError(f"{path.name} there belongs to another user")
