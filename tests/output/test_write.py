import errno
import json
import os
from pathlib import Path

import pytest
from filelock import FileLock

from tflm_gen.errors import InputError
from tflm_gen.project.output import write
from tflm_gen.project.output.manifest import MANIFEST, Manifest, digest
from tflm_gen.project.output.survey import JOURNAL, survey
from tflm_gen.project.output.write import write_project
from tflm_gen.project.render.files import File, Role


def project(texts, name="wand"):
    manifest = Manifest(
        generator="tflm-gen",
        format=1,
        name=name,
        target="esp32",
        engine="tflm",
        ops=[],
        arena_bytes=0,
        ram_bytes=0,
        flash_bytes=0,
        labels=[],
        models={},
        predictions={},
        files={path: digest(text.encode()) for path, text in texts.items()},
    )
    files = {path: File(text) for path, text in texts.items()}
    return files | {"user/mine.c": File("yours\n", Role.USER), MANIFEST: manifest.as_file()}


FIRST = project({"logic.c": "logic\n", "a/weights.c": "1\n", "old/gone.c": "x\n"})
SECOND = project({"logic.c": "logic\n", "a/weights.c": "2\n", "new/added.c": "y\n"})
THIRD = project({"logic.c": "logic\n", "a/weights.c": "3\n"})


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes().decode() if path.is_file() else None
        for path in folder.rglob("*")
    }


def holds(folder, files):
    folders = {str(parent): None for path in files for parent in Path(path).parents[:-1]}
    return contents(folder) == folders | {path: file.text for path, file in files.items()}


@pytest.fixture
def folder(tmp_path):
    write_project(tmp_path / "out", "wand", FIRST)
    return tmp_path / "out"


def refusal(folder, files=SECOND, name="wand", **options):
    before = contents(folder.parent)
    with pytest.raises(InputError) as error:
        write_project(folder, name, files, **options)
    assert contents(folder.parent) == before
    return str(error.value)


def test_only_what_changed_is_rewritten_and_stale_files_go(folder):
    os.utime(folder / "logic.c", (1, 1))
    write_project(folder, "wand", SECOND)
    assert holds(folder, SECOND)
    assert (folder / "logic.c").stat().st_mtime == 1


def test_the_users_files_are_left_alone_even_by_force(folder):
    theirs = ["user/mine.c", "sdkconfig", "build/app.bin", "managed_components/x", "old/notes.txt"]
    for path in theirs:
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text("precious")
    write_project(folder, "wand", SECOND, force=True)
    assert [(folder / path).read_text() for path in theirs] == ["precious"] * len(theirs)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("logic.c", "edited by hand"),
        ("old/gone.c", "edited by hand"),
        ("new/added.c", "not written by tflm-gen"),
        (MANIFEST, "merge conflict"),
    ],
)
def test_a_file_that_is_not_ours_needs_force_which_keeps_a_backup(folder, path, cause):
    (folder / path).parent.mkdir(exist_ok=True)
    (folder / path).write_text("<<<<<<< precious")
    assert cause in refusal(folder)
    backup = write_project(folder, "wand", SECOND, force=True).backup
    assert (backup / path).read_text() == "<<<<<<< precious"
    assert survey(folder, "wand", SECOND).changes == []


def test_a_second_backup_does_not_replace_the_first(folder):
    backups = []
    for text in ("one", "two"):
        (folder / "logic.c").write_text(text)
        backups.append(write_project(folder, "wand", FIRST, force=True).backup)
    assert [(backup / "logic.c").read_text() for backup in backups] == ["one", "two"]


def test_without_a_manifest_nothing_is_deleted(folder):
    (folder / MANIFEST).unlink()
    assert "no readable manifest.json" in refusal(folder)
    write_project(folder, "wand", SECOND, force=True)
    assert (folder / "old/gone.c").exists()


@pytest.mark.parametrize(
    "path", ["../outside", "{root}/outside", "sdkconfig", "a\\..\\..\\outside"]
)
def test_a_manifest_cannot_claim_what_we_never_write(folder, path):
    victims = [folder.parent / "outside", folder / "sdkconfig"]
    for victim in victims:
        victim.write_text("precious")
    manifest = json.loads((folder / MANIFEST).read_text())
    manifest["files"][path.format(root=folder.parent)] = digest(b"precious")
    (folder / MANIFEST).write_text(json.dumps(manifest))
    write_project(folder, "wand", SECOND, force=True)
    assert all(victim.exists() for victim in victims)


@pytest.mark.parametrize("link", ["a", "old", ".tflm-gen"])
def test_nothing_is_written_through_a_link(folder, link):
    (folder / link).mkdir(exist_ok=True)
    (folder / link).rename(folder.parent / "outside")
    (folder / link).symlink_to(folder.parent / "outside")
    assert "is a link" in refusal(folder, force=True)


def test_a_file_in_the_way_of_a_folder_is_named(folder):
    (folder / "new").write_text("precious")
    assert "a file is in the way" in refusal(folder, force=True)


def test_another_specs_folder_is_refused(folder):
    assert "holds the project 'wand'" in refusal(folder, project({}, "hand"), "hand", force=True)


def test_a_concurrent_build_is_refused(folder):
    with FileLock(folder / ".tflm-gen/lock"):
        assert "another build" in refusal(folder)


def test_gits_line_endings_are_no_edit(folder):
    for path in FIRST:
        (folder / path).write_bytes((folder / path).read_bytes().replace(b"\n", b"\r\n"))
    assert survey(folder, "wand", FIRST).changes == []
    write_project(folder, "wand", SECOND)
    assert (folder / "a/weights.c").read_bytes() == b"2\n"


def fail_at(monkeypatch, function, calls, error, lasting=False):
    real, made = getattr(write, function), []

    def failing(*arguments):
        made.append(arguments)
        if len(made) == calls or (lasting and len(made) > calls):
            raise error
        real(*arguments)

    monkeypatch.setattr(write, function, failing)


@pytest.mark.parametrize("calls", [1, 2, 3, 4])
@pytest.mark.parametrize("function", ["_write", "_put"])
def test_a_full_disk_changes_nothing(folder, monkeypatch, function, calls):
    fail_at(monkeypatch, function, calls, OSError(errno.ENOSPC, "No space left on device"))
    assert "No space left" in refusal(folder)


@pytest.mark.parametrize("calls", [1, 2, 3, 4])
def test_an_interrupt_changes_nothing(folder, monkeypatch, calls):
    fail_at(monkeypatch, "_put", calls, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        write_project(folder, "wand", SECOND)
    assert holds(folder, FIRST)


@pytest.mark.parametrize("calls", [1, 2, 3, 4])
@pytest.mark.parametrize("then", [FIRST, SECOND, THIRD])
def test_the_build_after_a_killed_one_needs_no_force(folder, monkeypatch, calls, then):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        fail_at(patch, "_put", calls, SystemExit(), lasting=True)
        write_project(folder, "wand", SECOND)
    assert (folder / JOURNAL).exists()
    write_project(folder, "wand", then)
    assert holds(folder, then)
