"""Lays out generated C with clang-format."""

import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import clang_format

from tflm_gen.project.render.files import Files, Role
from tflm_gen.project.render.printer import TEMPLATES

# Starting clang-format takes longer than formatting a file, so it gets many files as one.
_NEXT_FILE = "\n#pragma next file\n\n"


def lay_out(parts: Iterable[Files]) -> Files:
    """All the files, with C and C++ formatted except the data tables.

    Each part is formatted in the background while the next is being printed.
    """
    with ThreadPoolExecutor() as pool:
        return {path: file for part in pool.map(_formatted, parts) for path, file in part.items()}


def _formatted(files: Files) -> Files:
    code = {
        path: file
        for path, file in files.items()
        if file.role is not Role.DATA and path.endswith((".c", ".h", ".cc"))
    }
    done = subprocess.run(
        [clang_format.get_executable("clang-format"), f"--style=file:{TEMPLATES}/.clang-format"],
        input=_NEXT_FILE.join(file.text for file in code.values()).encode(),
        capture_output=True,
        check=True,
    )
    texts = zip(code, done.stdout.decode().split(_NEXT_FILE), strict=True)
    return files | {path: replace(code[path], text=text) for path, text in texts}
