"""Keeps sdkconfig, which holds the passwords, and all copies of it out of Git."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from tflm_gen.errors import Problem
from tflm_gen.project.render.files import Files

GITIGNORE = ".gitignore"

_HEADING = "# Added by tflm-gen: these can hold the passwords from menuconfig."
_PRIVATE = (".tflm-gen/", "build/", "sdkconfig", "sdkconfig.old")
"""The paths, from the project's root, that Git must ignore."""
_WRITTEN_BY_IDF = ("sdkconfig", "sdkconfig.old", "build/config")


def completed_gitignore(text: str) -> str:
    """The user's .gitignore, followed by a line for each private path that it may not ignore."""
    lines = [line.removesuffix("\r").rstrip(" ") for line in text.lstrip("\ufeff").split("\n")]
    missing = [f"/{path}" for path in _PRIVATE if not _is_ignored(path, lines)]
    if not missing:
        return text
    end = "\r\n" if "\r\n" in text else "\n"
    gap = "" if not text else end if text.endswith("\n") else 2 * end
    return text + gap + "".join(line + end for line in (_HEADING, *missing))


def _is_ignored(path: str, lines: list[str]) -> bool:
    """Whether the last matching line ignores the path. In doubt it says no."""
    name, is_folder = path.removesuffix("/"), path.endswith("/")
    for line in reversed(lines):
        pattern = re.sub(r"^!?/?(\*\*/)*", "", line)
        pattern = pattern.removesuffix("/") if is_folder else pattern
        is_plain = not {"[", "\\"} & {*pattern}
        if line.startswith("!"):
            # Git ignores case on Windows and macOS.
            if not is_plain or fnmatchcase(name, pattern.lower()):
                return False
        elif is_plain and fnmatchcase(name, pattern):
            return True
    return False


def leaks(folder: Path, name: str, files: Files) -> Iterator[Problem]:
    """Reports the files that Git would commit and that hold a password, or soon will."""
    kconfig = files.get(f"components/{name}_firmware/Kconfig")
    if not (kconfig and "_PASSWORD" in kconfig.text and folder.is_dir() and shutil.which("git")):
        return
    tracked = _listed(folder, "--cached", "--", *_WRITTEN_BY_IDF)
    for path in _WRITTEN_BY_IDF:
        if any(found == path or found.startswith(f"{path}/") for found in tracked):
            cause = "Git tracks this, so the passwords from menuconfig would be committed"
            cure = f"run `git rm -r --cached {path}`, and keep settings in sdkconfig.user"
            yield Problem(cause, cure, file=str(folder / path))
    password = re.compile(rf'^CONFIG_{name.upper()}_(\w+_PASSWORD="[^"]|MQTT_URI=".*:.*:.*@)', re.M)
    for path in _listed(folder, "--cached", "--others", "--exclude-standard", "--", "sdkconfig*"):
        file = folder / path
        is_handled = path in _WRITTEN_BY_IDF or (path in files and path != "sdkconfig.user")
        if not is_handled and file.is_file() and password.search(file.read_text("latin-1")):
            cause = "this file holds a password, and Git would commit it"
            cure = "take the password out and set it in menuconfig, or have Git ignore the file"
            yield Problem(cause, cure, file=str(file))


def _listed(folder: Path, *options: str) -> list[str]:
    """The files that `git ls-files` lists, or none outside a repository."""
    done = subprocess.run(["git", "ls-files", "-z", *options], cwd=folder, capture_output=True)
    return sorted(set(filter(None, done.stdout.decode(errors="surrogateescape").split("\0"))))
