"""The arrays of an .npz file, which are read only when asked for, and a piece at a time."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from tflm_gen.errors import bad_file
from tflm_gen.ir.graph import Array

MAX_BYTES = 4 << 30
"""Unpacked."""

_PIECE_BYTES = 1 << 22


@dataclass(frozen=True)
class StoredArray:
    path: Path
    member: str
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self) -> Array:
        with _opened(self.path) as archive, archive.open(self.member) as file:
            return npy.read_array(file)

    def pieces(self) -> Iterator[Array]:
        """The array, cut along its first axis."""
        item_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        step = max(1, _PIECE_BYTES // item_bytes)
        if self.is_fortran:
            whole = self.read()
            yield from (whole[start : start + step] for start in range(0, len(whole), step))
            return
        with _opened(self.path) as archive, archive.open(self.member) as file:
            _read_header(file)
            for start in range(0, self.shape[0], step):
                count = min(step, self.shape[0] - start)
                piece = np.frombuffer(file.read(count * item_bytes), self.dtype)
                yield piece.reshape(count, *self.shape[1:])


def list_arrays(path: Path) -> dict[str, StoredArray]:
    arrays = {}
    with _opened(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            cause = f"it unpacks to more than {MAX_BYTES >> 30} GB"
            raise bad_file(path, cause, "split it into several files")
        for member in archive.infolist():
            with archive.open(member) as file:
                array = StoredArray(path, member.filename, *_read_header(file))
            if array.dtype.hasobject:
                cause = "an array holds Python objects, which are not safe to load"
                cure = "save only numbers and str, with takes of unequal length in separate files"
                raise bad_file(path, cause, cure)
            if array.size * array.dtype.itemsize > member.file_size:
                raise EOFError
            arrays[member.filename.removesuffix(".npy")] = array
    return arrays


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_short = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0)(file)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, TokenError, ValueError):
        raise bad_file(path, "it is damaged, or is no .npz file", "save it with np.savez") from None
