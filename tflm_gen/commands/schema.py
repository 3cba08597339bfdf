"""tflm-gen schema"""

import click


@click.command("schema")
def command() -> None:
    """Print the spec's JSON Schema, for editors."""
    from tflm_gen.pipeline.schema import json_schema

    click.echo(json_schema(), nl=False)
