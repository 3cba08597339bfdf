"""Builds a project's test/ folder with CMake, outside the project, and runs it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tflm_gen.errors import CheckFailed, InputError, Problem

_MOST_SECONDS = 120


def run_on_host(folder: Path, name: str) -> tuple[str, bool]:
    """The report of the golden tests, and whether they passed."""
    if not (cmake := shutil.which("cmake")):
        cure = "install it and a C compiler, or source ESP-IDF's export script"
        raise InputError(Problem("the golden tests need `cmake`, which is not on the PATH", cure))
    with tempfile.TemporaryDirectory() as build:
        settings = ["-DCMAKE_BUILD_TYPE=MinSizeRel"]
        settings.append(f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY_MINSIZEREL={build}")
        configured = _run(cmake, "-S", str(folder / "test"), "-B", build, *settings)
        if configured.returncode:
            cause = f"CMake could not set up the golden tests:\n{configured.stderr.strip()}\n"
            cure = "check that a C compiler is installed, or name one in the variable CC"
            raise InputError(Problem(cause, cure, file=str(folder / "test")))
        built = _run(cmake, "--build", build, "--config", "MinSizeRel")
        if built.returncode:
            errors = (built.stderr or built.stdout).strip()
            raise CheckFailed(f"{errors}\nThe C in {folder} does not compile.")
        try:
            done = _run(str(Path(build, f"{name}_golden")), seconds=_MOST_SECONDS)
        except subprocess.TimeoutExpired:
            return f"FAIL the tests were still running after {_MOST_SECONDS} s", False
    crash = f"FAIL the tests crashed, with status {done.returncode}" * (
        done.returncode not in (0, 1)
    )
    return f"{done.stdout}{done.stderr}{crash}".rstrip(), done.returncode == 0


def _run(*command: str, seconds: float | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", timeout=seconds
    )
