"""Keeps the logs of TensorFlow and LiteRT from the user."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def quietly() -> Iterator[None]:
    """Discards all output. Their C++ writes to the file descriptors at any log level."""
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        nowhere = os.open(os.devnull, os.O_WRONLY)
        stack.callback(os.close, nowhere)
        for descriptor, stream in enumerate((sys.stdout, sys.stderr), start=1):
            stream.flush()
            saved = os.dup(descriptor)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, descriptor)
            stack.callback(stream.flush)
            os.dup2(nowhere, descriptor)
        yield
