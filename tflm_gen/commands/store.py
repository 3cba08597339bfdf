"""Replaces a user's files: all of them, or none."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from tflm_gen.errors import bad_file


def store(files: Mapping[Path, bytes], subject: str) -> None:
    """Stages every file, then moves them into place. `subject` says what they are, for an error."""
    contents = {path.resolve(): content for path, content in files.items()}
    try:
        with ExitStack() as cleanup, ExitStack() as undo:
            folders = {}
            for path, content in contents.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                staging = tempfile.TemporaryDirectory(prefix=f".{path.name}-", dir=path.parent)
                folders[path] = Path(cleanup.enter_context(staging))
                _stage(path, content, folders[path])
            for path, folder in folders.items():
                undo.callback(_restore, path, folder / "old")
                (folder / "new").replace(path)
            undo.pop_all()
    except OSError as error:
        cause = f"cannot write the {subject} ({error.strerror}), so nothing was changed"
        cure = "free some space or check the permissions, and try again"
        raise bad_file(path, cause, cure) from None


def _stage(path: Path, content: bytes, folder: Path) -> None:
    if path.exists():
        shutil.copy2(path, folder / "old")
    with (folder / "new").open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if path.exists():
        shutil.copymode(path, folder / "new")


def _restore(path: Path, old: Path) -> None:
    if old.exists():
        old.replace(path)
    else:
        path.unlink(missing_ok=True)
