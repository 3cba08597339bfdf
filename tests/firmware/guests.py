"""The test boards inside an application that a script can order about."""

import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

from tests.firmware.boards import FOLDER, OPTIONS, board
from tests.support.firmware import rebuilt, with_source
from tflm_gen.project.render.printer import Printer

INVALID_STATE = "0x103"


@cache
def guest(name, without=(), **settings):
    """`settings` lack the project's prefix. `without` names files to leave out of the link."""
    home = Path(tempfile.mkdtemp(dir=FOLDER.name))
    base = board(name)
    if settings:
        own = {key: value for key, value in OPTIONS.get(name, {}).items() if key.isupper()}
        own |= {f"{name.upper()}_{key}": value for key, value in settings.items()}
        shutil.copytree(base.folder, home / "project")
        base = rebuilt(base, home / "project", without, **own)
    return hosted(base, home)


def hosted(base, home):
    """The board with the application in place of the user's file, built in `home`."""
    source = home / f"{base.spec.name}_user.c"
    application = Path(__file__).with_name("host_application.c").read_text()
    source.write_text(Printer(base.spec.name).renamed(application))
    return with_source(base, source, base.folder)


def orders(*steps):
    return [(time, f"order {text}") for time, text in steps]


def said(run, subject):
    return [text for _, text in run.notes(subject)]


def stats_of(run):
    """What each order `stats` gave."""
    return [json.loads(text) for text in said(run, "stats")]


def tasks_of(run, second):
    """By name, as the audit at that time found them."""
    found = (text.split() for time, text in run.notes("task") if time == 1000 * second)
    return {
        name: {key: int(value) for key, value in (field.split("=") for field in fields)}
        for name, *fields in found
    }
