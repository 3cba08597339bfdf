"""tflm-gen test"""

from pathlib import Path

import click

from tflm_gen.commands.options import output_option, spec_argument


@click.command("test")
@spec_argument
@output_option
def command(spec: Path, folder: Path | None) -> None:
    """Run the golden tests of SPEC's project on this computer.

    It tests the C that is in the project's folder, and generates it only if there is none.
    """
    from tflm_gen.commands.testing import run_tests
    from tflm_gen.generate import generate

    run_tests(generate(spec, folder), click.echo)
