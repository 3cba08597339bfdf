"""tflm-gen profile"""

import json
import warnings
from dataclasses import asdict
from pathlib import Path

import click

from tflm_gen.commands.options import json_option, spec_argument


@click.command("profile")
@spec_argument
@json_option
def command(spec: Path, as_json: bool) -> None:
    """Count instructions, flash and RAM for SPEC, with no board.

    It runs the generated C on an emulator, and needs a RISC-V GCC on the PATH: ESP-IDF's or
    Debian's.
    """
    from rich.console import Console

    from tflm_gen.commands.profiling.profile import profile
    from tflm_gen.commands.profiling.report import as_text
    from tflm_gen.project.planner import make_plan

    plan = make_plan(spec)
    with Console(stderr=True).status("Compiling and emulating"):
        result = profile(plan)
    click.echo(json.dumps(asdict(result), indent=2) if as_json else as_text(result))
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=1)
