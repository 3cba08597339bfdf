"""Finds the files of recordings under the paths that a user names."""

import mimetypes
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from tflm_gen.errors import bad_file, refuse
from tflm_gen.recordings.contents import spec_key
from tflm_gen.recordings.edge_impulse import INDEX_NAME, Entry, is_sample, read_index
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.label_files import LabelFile, label_file
from tflm_gen.recordings.notes import Notes
from tflm_gen.recordings.spelling import NO_NAME, Name

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".dat")

_SPREADSHEETS = (".xlsx", ".xls", ".ods")
_CURES = {
    ".cbor": "export from Edge Impulse as JSON",
    ".npy": "save it with np.savez",
    ".zip": "unpack it",
    ".gz": "unpack it",
    ".tflite": "name the recordings instead",
    ".yaml": "name the recordings instead",
} | dict.fromkeys(_SPREADSHEETS, "save it as CSV")
_NOT_DATA = re.compile(
    r"[.~].*|__macosx|__pycache__|thumbs\.db|desktop\.ini|info\.labels|(readme|licen[cs]e)\b.*"
    r"|meta|.*\.(md|py|ipynb|ya?ml|toml|tflite|keras|h5|ino|c|cc|cpp|h|sh|pdf|html?|docx?)",
    re.IGNORECASE,
)
_CLASS_LIST = re.compile(r"(.*[_. -])?(labels?|classes)\.(csv|txt)", re.IGNORECASE)
_NUMBERED_CLASS = re.compile(r'(\d{1,9})[\s,;:=]+"?([^\s,;\d][^,;\t]*)')
_SMALL_BYTES = 1 << 16


@dataclass(frozen=True)
class DataFile:
    path: Path
    folders: tuple[str, ...]
    """From the folder that the user named, or the file's own, down to the file."""
    class_lists: list[dict[int, str]] = field(default_factory=list)
    """The lists of classes nearest to it, such as labels.txt."""
    entry: Entry | None = None
    source: Name = NO_NAME
    """The sensor that it is named after."""
    labels: LabelFile | None = None
    """A file beside it that labels its takes."""
    partner: "DataFile | None" = None
    """The gyroscope's file, if this is the accelerometer's and the spec needs both."""


def find_files(root: Path, expected: Expected, notes: Notes) -> list[DataFile]:
    if not root.exists():
        raise bad_file(root, "there is no such file or folder", "check the path")
    folder = root if root.is_dir() else root.parent
    top = folder.resolve().name
    paths = _readable(list(_walk(root, expected)), expected, notes) if root.is_dir() else [root]
    if cure := not root.is_dir() and _CURES.get(root.suffix.lower()):
        raise bad_file(root, f"{root.suffix} files are not read as recordings", cure)
    parents = dict.fromkeys([folder, *(path.parent for path in paths)])
    class_lists = {parent: _class_lists(parent, expected) for parent in parents}
    entries: dict[Path, Entry] = {}
    for parent in parents:
        if (parent / INDEX_NAME).is_file():
            entries |= read_index(parent / INDEX_NAME)
    texts = (path for path in paths if path.suffix.lower() in TEXT_SUFFIXES)
    label_files = {path: label_file(path, expected.labels) for path in texts}
    taken = {file.path.resolve() for file in label_files.values() if file}
    return [
        DataFile(
            path,
            (top, *path.parent.relative_to(folder).parts),
            class_lists[path.parent] or class_lists[folder],
            entries.get(path),
            labels=label_files.get(path),
        )
        for path in paths
        if not (taken and path.resolve() in taken)
    ]


def ignore_cure(pattern: str) -> str:
    return f"if it is no recording, add {spec_key('ignore', f'[{pattern!r}]')}"


def _class_lists(folder: Path, expected: Expected) -> list[dict[int, str]]:
    paths = (path for path in sorted(folder.iterdir()) if not _is_ignored(path, expected))
    return list(filter(None, map(_class_list, paths)))


def _class_list(path: Path) -> dict[int, str]:
    """Reads a list of classes: a name on each line, perhaps after its number."""
    is_list = _CLASS_LIST.fullmatch(path.name) and path.is_file()
    if not is_list or path.stat().st_size > _SMALL_BYTES:
        return {}
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = [line.strip(' ,;"') for line in text.strip().splitlines()]
    numbered = [found for line in lines if (found := _NUMBERED_CLASS.fullmatch(line))]
    if numbered and len(numbered) >= max(2, len(lines) - 1):
        return {int(found[1]): found[2] for found in numbered}
    return {} if any(re.search(r"[,;\t]", line) for line in lines) else dict(enumerate(lines))


def matches(path: Path, pattern: str) -> bool:
    """Whether a pattern from the spec names this file or folder."""
    return fnmatch(f"/{path.as_posix()}", "*/" + pattern.replace("\\", "/").strip("/"))


def _is_ignored(path: Path, expected: Expected) -> bool:
    return any(matches(path, pattern) for pattern in expected.given.ignore)


def _walk(root: Path, expected: Expected) -> Iterator[Path]:
    """Every file that its name or the spec does not show to be something else."""

    def fail(error: OSError) -> None:
        raise error

    def may_hold_data(path: Path) -> bool:
        is_other = _NOT_DATA.fullmatch(path.name) and path.name not in expected.labels
        return not (is_other or _is_ignored(path, expected) or _class_list(path))

    seen = set()
    for folder, folders, names in os.walk(root, onerror=fail, followlinks=True):
        # A link may lead back to a folder above it.
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if may_hold_data(Path(folder, name)))
        yield from filter(may_hold_data, (Path(folder, name) for name in sorted(names)))


def _readable(paths: list[Path], expected: Expected, notes: Notes) -> list[Path]:
    """The files that are in a known form. Any other is refused if it may hold recordings."""
    readable = {path: None for path in paths if _is_readable(path)}
    stems = {path.with_suffix("") for path in readable} | {path.parent for path in readable}
    unknown = Notes()
    for path in (path for path in paths if path not in readable):
        suffix = path.suffix.lower()
        medium = (mimetypes.guess_type(path.name)[0] or "").partition("/")[0]
        if suffix in (*_SPREADSHEETS, ".zip") and path.with_suffix("") in stems:
            notes.add(path, "passed over for its namesake", "keep the two alike")
        elif medium == "audio" or (medium in ("image", "video") and not expected.is_camera):
            continue
        elif lacks_numbers(path, expected):
            notes.add(path, "passed over, as it has no rows of numbers", ignore_cure(path.name))
        else:
            cure = _CURES.get(suffix, "save it as .npz" if expected.is_camera else "save it as CSV")
            cure += f" or, {ignore_cure(f'*{path.suffix}' if suffix else path.name)}"
            unknown.add(path, "it is in no known form of recording", cure)
    refuse(unknown.problems())
    return list(readable)


def _is_readable(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in (*TEXT_SUFFIXES, ".npz") or (suffix == ".json" and is_sample(path))


def lacks_numbers(path: Path, expected: Expected) -> bool:
    """Whether it is text with too few numbers for one window."""
    if not path.is_file() or path.stat().st_size > _SMALL_BYTES:
        return False
    content = path.read_bytes()
    numbers = re.findall(rb"(?<![\w.])\d[\d.]*", content)
    return b"\0" not in content and len(numbers) < expected.size * max(1, expected.width)
