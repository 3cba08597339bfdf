"""Compares a rendered project with its folder. It only reads."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tflm_gen.errors import Problem, bad_file, refuse
from tflm_gen.project.output.git import GITIGNORE, completed_gitignore, leaks
from tflm_gen.project.output.manifest import MANIFEST, Manifest, ProjectPath, digest
from tflm_gen.project.render.files import File, Files, Role

WORK_FOLDER = ".tflm-gen"
JOURNAL = f"{WORK_FOLDER}/unfinished.json"
"""Exists while files are being replaced. It lists what they were and what they are becoming."""

Digests = dict[ProjectPath, set[str]]


@dataclass(frozen=True)
class Change:
    path: str
    new: File | None
    """None removes the file."""
    exists: bool
    objection: str = ""
    """Why the file on the disk is not ours to replace, if it is not."""

    @property
    def state(self) -> str:
        if self.objection:
            return self.objection
        if self.new is None:
            return "no longer generated"
        if self.exists and self.path == GITIGNORE:
            return "lets Git commit sdkconfig, or a copy of it"
        return "out of date" if self.exists else "missing"


@dataclass(frozen=True)
class Survey:
    previous: Manifest | None
    changes: list[Change]
    """In the order in which to make them, with the manifest last."""
    ours: Digests
    """For each path, the contents that we are known to have written there."""
    unfinished: bool
    """Whether a build was killed here."""


def survey(folder: Path, name: str, files: Files) -> Survey:
    previous = read_manifest(folder)
    if previous and previous.name != name:
        cause = f"this folder holds the project {previous.name!r}, not {name!r}"
        raise bad_file(folder, cause, "choose another folder with -o")
    refuse(leaks(folder, name, files))
    ours = _our_digests(folder, previous)
    paths = sorted({*files, *ours}, key=lambda path: (path == MANIFEST, path))
    found = (_change(folder, path, files.get(path), ours, previous) for path in paths)
    changes = [change for change in found if change]
    touched = [JOURNAL, *(change.path for change in changes)]
    refuse(_obstacles(folder, {folder / path for path in touched}))
    return Survey(previous, changes, ours, (folder / JOURNAL).exists())


def read_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or None if it is missing, damaged or another project's."""
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return None


def _our_digests(folder: Path, previous: Manifest | None) -> Digests:
    ours: Digests = defaultdict(set)
    if (folder / JOURNAL).is_file():
        with suppress(ValidationError):
            ours.update(TypeAdapter(Digests).validate_json((folder / JOURNAL).read_bytes()))
    if previous:
        ours[MANIFEST].add(digest((folder / MANIFEST).read_bytes()))
        for path, known in previous.files.items():
            ours[path].add(known)
    return dict(ours)


def _change(
    folder: Path, path: str, new: File | None, ours: Digests, previous: Manifest | None
) -> Change | None:
    target = folder / path
    if not target.is_file():
        return Change(path, new, exists=False) if new else None
    if new and new.role is Role.USER:
        return _gitignore_change(target) if path == GITIGNORE else None
    found = digest(target.read_bytes())
    if new and found == digest(new.text.encode()):
        return None
    if found in ours.get(path, ()):
        objection = ""
    elif path in ours:
        objection = "edited by hand"
    elif path == MANIFEST:
        objection = "damaged, in a merge conflict, or not from this version of tflm-gen"
    elif previous:
        objection = "not written by tflm-gen"
    else:
        objection = f"not known to be from tflm-gen, as no readable {MANIFEST} lists it"
    return Change(path, new, exists=True, objection=objection)


def _gitignore_change(target: Path) -> Change | None:
    """The change that adds missing lines to the user's .gitignore. None is ever removed."""
    text = target.read_bytes().decode(errors="surrogateescape")
    completed = completed_gitignore(text)
    if completed == text and not target.is_symlink():
        return None
    return Change(GITIGNORE, File(completed, Role.USER), exists=True)


def _obstacles(folder: Path, targets: set[Path]) -> Iterator[Problem]:
    """What would stop a write to these paths, or send it out of the folder."""
    found: list[Path] = []
    for place in sorted(targets.union(*(each.parents for each in targets)), key=str):
        if place.is_symlink() and place != folder and place.is_relative_to(folder):
            cause = "this is a link, and tflm-gen does not write through links"
        elif place.exists() and place.is_dir() == (place in targets):
            cause = f"a {'folder' if place.is_dir() else 'file'} is in the way here"
        else:
            continue
        if not any(map(place.is_relative_to, found)):
            found.append(place)
            yield Problem(cause, "move it, or choose another folder with -o", file=str(place))
