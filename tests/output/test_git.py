"""Passwords stay out of commits, by the word of Git itself."""

import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from tflm_gen.commands.main import program
from tflm_gen.errors import InputError
from tflm_gen.generate import generate
from tflm_gen.project.output.git import completed_gitignore
from tflm_gen.project.output.survey import survey
from tflm_gen.project.output.write import write_project

HAND = Path(__file__).parents[2] / "specs/hand.yaml"
PRIVATE = ["sdkconfig", "sdkconfig.old", "build/config/sdkconfig.h", ".tflm-gen/staging/old/a"]
SECRET = 'CONFIG_HAND_WIFI_PASSWORD="secret"\n'

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def git(folder, *arguments):
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    return done.stdout.splitlines()


def put(folder, path, text=SECRET):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_text(text)


def committable(folder):
    paths = git(folder, "ls-files", "--cached", "--others", "--exclude-standard")
    return [path for path in paths if b"secret" in (folder / path).read_bytes()]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return generate(HAND, tmp_path_factory.mktemp("none")).files


@pytest.fixture
def repository(tmp_path):
    git(tmp_path, "init")
    return tmp_path


@pytest.mark.parametrize(
    "theirs",
    [b"", b"*.pyc", b"caf\xe9\r\n", "*.o\n".encode("utf-16"), b"sdkconfig*\n!/sdk*\nbuild\n!*/\n"],
)
def test_an_existing_gitignore_keeps_its_bytes_and_gains_what_it_lacks(repository, files, theirs):
    (repository / ".gitignore").write_bytes(theirs)
    write_project(repository, "hand", files)
    for path in PRIVATE:
        put(repository, path)
    assert committable(repository) == []
    assert (repository / ".gitignore").read_bytes().startswith(theirs)
    assert survey(repository, "hand", files).changes == []


def test_lines_that_already_do_the_job_are_not_repeated(files):
    for text in (files[".gitignore"].text, "**/build\r\n.*/\r\nsdkconfig*\r\n!sdkconfig.user\r\n"):
        assert completed_gitignore(text) == text


@pytest.fixture(scope="module")
def with_secrets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    git(folder, "init")
    for path in PRIVATE:
        put(folder, path)
    return folder


NAMES = [
    "sdkconfig",
    "sdk*",
    "*.old",
    "build",
    "*",
    "**",
    ".*",
    "[^a]dkconfig",
    "\\sdkconfig",
    "a/b",
]
LINES = st.tuples(
    st.sampled_from(["", "", "!", "#", " "]),
    st.sampled_from(["", "/", "**/", "*/", "//"]),
    st.sampled_from(NAMES),
    st.sampled_from(["", "", "/", " ", "\t", "/*", "/**"]),
).map("".join)


@given(lines=st.lists(LINES, max_size=8))
def test_whatever_the_patterns_git_ignores_the_private_paths(with_secrets, lines):
    completed = completed_gitignore("\n".join(lines))
    (with_secrets / ".gitignore").write_text(completed)
    assert committable(with_secrets) == []
    assert completed_gitignore(completed) == completed


def test_check_fails_when_a_later_edit_lets_sdkconfig_in(repository, files):
    write_project(repository, "hand", files)
    with (repository / ".gitignore").open("a") as file:
        file.write("!sdkconfig\n")
    result = CliRunner().invoke(program, ["build", str(HAND), "-o", str(repository), "--check"])
    assert result.exit_code == 1
    assert ".gitignore: lets Git commit sdkconfig" in result.stderr


@pytest.mark.parametrize("path", PRIVATE[:3])
def test_a_tracked_sdkconfig_is_refused_before_it_has_a_password(repository, files, path):
    put(repository, f"firmware/{path}", "")
    git(repository, "add", ".")
    with pytest.raises(InputError, match="git rm -r --cached"):
        write_project(repository / "firmware", "hand", files, force=True)


@pytest.mark.parametrize("path", ["sdkconfig.user", "sdkconfig.bak"])
@pytest.mark.parametrize("line", [SECRET, 'CONFIG_HAND_MQTT_URI="mqtt://me:secret@host"'])
def test_a_password_in_a_file_that_git_would_commit_is_refused(repository, files, path, line):
    put(repository, path, line)
    with pytest.raises(InputError, match="holds a password"):
        write_project(repository, "hand", files)
    put(repository, ".gitignore", path)
    write_project(repository, "hand", files)
    assert committable(repository) == []


def test_a_backup_is_ignored_whatever_becomes_of_the_gitignore(repository, files):
    put(repository, "sdkconfig.defaults")
    write_project(repository, "hand", files, force=True)
    (repository / ".gitignore").unlink()
    assert committable(repository) == []


def test_a_build_folder_of_any_name_is_ignored(repository, files):
    write_project(repository, "hand", files)
    put(repository, "idf/tools/cmake/project.cmake", STAND_IN_FOR_IDF)
    command = ["cmake", "-E", "env", f"IDF_PATH={repository}/idf", "cmake", "-S.", "-Bother"]
    subprocess.run(command, cwd=repository, check=True, capture_output=True)
    put(repository, "other/config/sdkconfig.h")
    assert committable(repository) == []


STAND_IN_FOR_IDF = """
project(none NONE)
function(idf_build_set_property)
endfunction()
macro(project)
endmacro()
"""
