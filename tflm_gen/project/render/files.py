"""A generated file, and the part that it plays in a review."""

from dataclasses import dataclass
from enum import Enum


class Role(Enum):
    LOGIC = "logic"
    """Code and build files. Retraining the same architecture never changes one."""
    SUMMARY = "summary"
    """Short, and worth reading after retraining: quantization constants and the report."""
    DATA = "data"
    """Tables of weights and vectors: not run through clang-format, and folded in reviews."""
    USER = "user"
    """Written once, and the user's from then on."""


@dataclass(frozen=True)
class File:
    text: str
    role: Role = Role.LOGIC


Files = dict[str, File]
"""By path, with forward slashes."""


def under(folder: str, files: Files) -> Files:
    return {f"{folder}/{path}": file for path, file in files.items()}
