"""tflm-gen diff"""

from functools import partial
from pathlib import Path
from typing import Literal

import click

from tflm_gen.commands import options
from tflm_gen.errors import bad_file


@click.command("diff")
@options.spec_argument
@click.argument("data", type=options.PATH, nargs=-1)
@options.output_option
@options.split_option
@options.label_option
def command(
    spec: Path,
    data: tuple[Path, ...],
    folder: Path | None,
    split: Literal["training", "validation", "testing"] | None,
    label: str | None,
) -> None:
    """Show what building SPEC would change, as Markdown.

    With recordings as DATA, it shows recall, false triggers and accuracy before and after.
    """
    from tflm_gen.generate import generate
    from tflm_gen.project.output.difference import markdown_report
    from tflm_gen.project.output.survey import survey

    project = generate(spec, folder)
    found = survey(project.folder, project.manifest.name, project.files)
    if found.previous is None:
        cause = "there is no readable manifest.json here to compare with"
        cure = "name the generated project with -o, or restore its manifest from version control"
        raise bad_file(project.folder, cause, cure)
    scores = None
    if data:
        from tflm_gen.commands.evaluation.review import before_and_after
        from tflm_gen.recordings.load import Loader

        load = partial(Loader, paths=data, label=label, split=split)
        scores = before_and_after(project, found.previous, load)
    click.echo(markdown_report(found.previous, project.manifest, found.changes, scores), nl=False)
