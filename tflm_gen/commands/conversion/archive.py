"""Renames the weights in a .keras archive of Keras 2 to what tf-keras looks for."""

import io
import re
from collections import defaultdict
from pathlib import Path
from zipfile import ZipFile

_WEIGHTS = "model.weights.h5"
_LAYERS_IN_2_13 = "_layer_checkpoint_dependencies"


def copy_keras_2_zip(source: Path, target: Path) -> None:
    with ZipFile(source) as old, ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, _renamed(old.read(name)) if name == _WEIGHTS else old.read(name))


def _renamed(weights: bytes) -> bytes:
    import h5py

    result = io.BytesIO()
    with h5py.File(io.BytesIO(weights)) as old, h5py.File(result, "w") as new:
        names: list[str] = []
        old.visit(names.append)
        paths = [tuple(re.split(r"[/\\]", name)) for name in names]  # Windows joins them with \.
        layers = _layer_names(paths)
        for name, path in zip(names, paths, strict=True):
            parts = (layers.get(path[: end + 1], part) for end, part in enumerate(path))
            renamed = "/".join("layers" if part == _LAYERS_IN_2_13 else part for part in parts)
            if isinstance(old[name], h5py.Dataset):
                new[renamed] = old[name][()]
            else:
                new.require_group(renamed)
    return result.getvalue()


def _layer_names(paths: list[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """Each layer's new name. Keras 2.13 counts a layer with weights twice: dense_2 is dense_1."""
    numbers: dict[tuple[str, ...], set[int]] = defaultdict(set)
    for path in paths:
        for end in range(1, len(path)):
            if path[end - 1] == _LAYERS_IN_2_13:
                numbered = re.fullmatch(r"(.+)_(\d+)", path[end])
                kind, number = numbered.groups() if numbered else (path[end], 0)
                numbers[*path[:end], kind].add(int(number))
    return {
        (*model, _numbered(kind, number)): _numbered(kind, index)
        for (*model, kind), found in numbers.items()
        for index, number in enumerate(sorted(found))
    }


def _numbered(kind: str, number: int) -> str:
    return f"{kind}_{number}" if number else kind
