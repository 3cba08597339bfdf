import errno
from pathlib import Path

import pytest

from tflm_gen.commands.store import store
from tflm_gen.errors import InputError


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
@pytest.mark.parametrize("before", [{}, {"head": b"old head", "encoder": b"old encoder"}])
def test_a_failure_between_two_models_changes_neither(tmp_path, monkeypatch, fault, before):
    for name, content in before.items():
        (tmp_path / name).write_bytes(content)
    replace = Path.replace

    def failing(source, target):
        if (source.name, target.name) == ("new", "encoder"):
            raise fault
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises((InputError, KeyboardInterrupt)):
        store({tmp_path / x: b"new" for x in ("head", "encoder")}, "model")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
