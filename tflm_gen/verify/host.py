"""Builds C for this computer with CMake, outside the project, and runs the golden tests."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tflm_gen.errors import CheckFailed, InputError, Problem, bad_file

_MOST_SECONDS = 120


def build_on_host(source: Path, build: Path, subject: str, kind: str = "MinSizeRel") -> None:
    """Builds the CMake project `source` into `build`. `subject` names it in an error."""
    if not (cmake := shutil.which("cmake")):
        cure = "install it and a C compiler, or source ESP-IDF's export script"
        raise InputError(Problem(f"{subject} need `cmake`, which is not on the PATH", cure))
    settings = [f"-DCMAKE_BUILD_TYPE={kind}"]
    settings.append(f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY_{kind.upper()}={build}")
    configured = _run(cmake, "-S", str(source), "-B", str(build), *settings)
    if configured.returncode:
        cause = f"CMake could not set up {subject}:\n{configured.stderr.strip()}\n"
        cure = "check that a C compiler is installed, or name one in the variable CC"
        raise bad_file(source, cause, cure)
    built = _run(cmake, "--build", str(build), "--config", kind)
    if built.returncode:
        raise CheckFailed(
            f"{(built.stderr or built.stdout).strip()}\nThe C of {subject} does not compile."
        )


def run_on_host(folder: Path, name: str) -> tuple[str, bool]:
    """The report of the golden tests, and whether they passed."""
    with tempfile.TemporaryDirectory() as build:
        build_on_host(folder / "test", Path(build), "the golden tests")
        try:
            done = _run(str(Path(build, f"{name}_golden")), seconds=_MOST_SECONDS)
        except subprocess.TimeoutExpired:
            return f"FAIL the tests were still running after {_MOST_SECONDS} s", False
    has_crashed = done.returncode not in (0, 1)
    crash = f"FAIL the tests crashed, with status {done.returncode}" if has_crashed else ""
    return f"{done.stdout}{done.stderr}{crash}".rstrip(), done.returncode == 0


def _run(*command: str, seconds: float | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", timeout=seconds
    )
