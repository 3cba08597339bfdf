"""tflm-gen diff"""

from pathlib import Path

import click

from tflm_gen.commands.options import output_option, spec_argument
from tflm_gen.errors import InputError, Problem


@click.command("diff")
@spec_argument
@output_option
def command(spec: Path, folder: Path | None) -> None:
    """Show what building SPEC would change, as Markdown."""
    from tflm_gen.generate import generate
    from tflm_gen.project.output.difference import markdown_report
    from tflm_gen.project.output.survey import survey

    project = generate(spec, folder)
    found = survey(project.folder, project.manifest.name, project.files)
    if found.previous is None:
        cause = "there is no readable manifest.json here to compare with"
        cure = "name the generated project with -o, or restore its manifest from version control"
        raise InputError(Problem(cause, cure, file=str(project.folder)))
    click.echo(markdown_report(found.previous, project.manifest, found.changes), nl=False)
