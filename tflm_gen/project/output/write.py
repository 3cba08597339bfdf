"""The one place that writes a project: all of its changes, or none.

New files and copies of the old ones are first staged in the project's work folder, so a full disk
stops a build before anything has changed. They are then renamed into place, and renamed back on
an error or an interrupt. If the process is killed among the renames, the journal that is left
stops the firmware from compiling, and lets the next build tell our files from the user's.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from tflm_gen.errors import Problem, bad_file, refuse
from tflm_gen.project.output.git import GITIGNORE
from tflm_gen.project.output.manifest import digest
from tflm_gen.project.output.survey import JOURNAL, WORK_FOLDER, Change, Digests, Survey, survey
from tflm_gen.project.render.files import Files, Role


@dataclass(frozen=True)
class Written:
    before: Survey
    backup: Path | None = None
    """Where the files that `force` replaced are kept."""


def write_project(folder: Path, name: str, files: Files, *, force: bool = False) -> Written:
    def permitted() -> Survey:
        found = survey(folder, name, files)
        refuse(() if force else _objections(folder, found.changes))
        return found

    before = permitted()
    if not before.changes and not before.unfinished:
        return Written(before)
    try:
        with _lock(folder):
            before = permitted()  # Another build may have finished since the first look.
            backup = _back_up(folder, [c.path for c in before.changes if c.objection])
            _apply(folder, before)
    except OSError as error:
        cause = f"cannot write the project ({error.strerror}), so nothing was changed"
        cure = "free some space or check the permissions, and build again"
        raise bad_file(folder, cause, cure) from None
    return Written(before, backup)


def _objections(folder: Path, changes: list[Change]) -> Iterator[Problem]:
    for change in changes:
        if change.objection:
            verb = "replace" if change.new else "remove"
            cure = f"move it away, or pass --force to {verb} it and keep a backup"
            yield Problem(f"this file is {change.objection}", cure, file=str(folder / change.path))


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    lock = folder / WORK_FOLDER / "lock"
    try:
        with FileLock(lock, blocking=False):
            try:
                yield
            finally:
                with suppress(PermissionError):  # Windows removes it on release instead.
                    lock.unlink()
    except Timeout:
        cause = "another build is writing to this folder"
        raise bad_file(folder, cause, "wait for it to finish") from None
    finally:
        _prune(lock, folder)


def _back_up(folder: Path, paths: list[str]) -> Path | None:
    if not paths:
        return None
    numbered = (folder / WORK_FOLDER / f"backup-{number}" for number in count(1))
    backup = next(place for place in numbered if not os.path.lexists(place))
    # A copy may hold a password, and it stays even if the build then fails.
    _write(backup / GITIGNORE, b"*\n", False)
    for path in paths:
        _copy(folder / path, backup / path)
    return backup


def _apply(folder: Path, before: Survey) -> None:
    staging = folder / WORK_FOLDER / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    begun: list[Change] = []
    try:
        _stage(folder, staging, before)
        (staging / "journal").replace(folder / JOURNAL)
        for change in before.changes:
            begun.append(change)
            _put(staging / "new" / change.path if change.new else None, folder, change.path)
    except BaseException:
        for change in reversed(begun):
            _put(staging / "old" / change.path if change.exists else None, folder, change.path)
        if not before.unfinished:
            (folder / JOURNAL).unlink(missing_ok=True)
        raise
    else:
        (folder / JOURNAL).unlink()
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _stage(folder: Path, staging: Path, before: Survey) -> None:
    ours = dict(before.ours)
    for change in before.changes:
        if change.exists:
            _copy(folder / change.path, staging / "old" / change.path)
        if change.new:
            content = change.new.text.encode(errors="surrogateescape")
            _write(staging / "new" / change.path, content, change.exists)
            if change.new.role is not Role.USER:
                ours[change.path] = {*ours.get(change.path, ()), digest(content)}
    _write(staging / "journal", TypeAdapter(Digests).dump_json(ours), True)


def _put(source: Path | None, folder: Path, path: str) -> None:
    target = folder / path
    if source:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
    else:
        target.unlink(missing_ok=True)
        _prune(target, folder)


def _write(path: Path, content: bytes, durable: bool) -> None:
    """Writes a file, and syncs it to the disk only where a power cut could lose something."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target)


def _prune(removed: Path, folder: Path) -> None:
    """Remove the folders that a file's removal has left empty."""
    with suppress(OSError):
        for parent in removed.relative_to(folder).parents[:-1]:
            (folder / parent).rmdir()
