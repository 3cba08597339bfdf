"""A model's summary as text for a terminal."""

from collections.abc import Iterator, Sequence

from tflm_gen.commands.inspection.summary import Edge, EngineFit, LayerSummary, Summary
from tflm_gen.project.render.text import dimensions


def report(summary: Summary) -> str:
    # Names come from the file, and must not steer the terminal.
    lines = ("".join(c if c.isprintable() else "?" for c in line) for line in _lines(summary))
    return "\n".join(line.rstrip() for line in lines)


def _lines(summary: Summary) -> Iterator[str]:
    yield f"Model:   {summary.file} ({summary.file_bytes:,} bytes)"
    yield from (f"Input:   {_edge(edge)}" for edge in summary.inputs)
    yield from (f"Output:  {_edge(edge)}" for edge in summary.outputs)
    if summary.labels:
        yield f"Labels:  {', '.join(summary.labels)}"
    if summary.macs is not None:
        yield f"Scores:  {summary.scores or 'of no known kind, so set `decision.scores`'}"
        yield from (f"MACs:    {summary.macs:,}", "")
        heading = ("Operator", "Output", "MACs", "Constant bytes", "Layer")
        yield from _table([heading, *_rows(summary.layers, "")], "<<>><")
        yield from ("", "Repairs:" if summary.repairs else "Repairs: none needed")
        yield from (f"  {sentence}" for sentence in summary.repairs)
    yield from ("", f"Engines on the {summary.target}:")
    for name, verdict in summary.engines.items():
        yield f"  {name}: {_verdict(verdict)}"
        yield from (f"    {sentence}" for sentence in (*verdict.problems, *verdict.notes))
    if summary.stock_arena_bytes:
        yield f"  Without tflm-gen, the file needs an arena of {summary.stock_arena_bytes:,} bytes."


def _edge(edge: Edge) -> str:
    scaling = f", scale {edge.scale:.7g}, zero point {edge.zero_point}" if edge.scale else ""
    return f"{edge.type} {dimensions(edge.shape)}{scaling} ({edge.name})"


def _rows(layers: Sequence[LayerSummary], indent: str) -> Iterator[tuple[str, ...]]:
    for layer in layers:
        shapes = [f"{edge.type} {dimensions(edge.shape)}" for edge in layer.outputs]
        output = f"{len(shapes)} tensors" if len(shapes) > 1 else "".join(shapes)
        counts = (f"{count:,}" if count else "" for count in (layer.macs, layer.constant_bytes))
        yield indent + layer.op, output, *counts, layer.name.partition(";")[0]
        yield from _rows(layer.layers, f"{indent}  ")


def _table(rows: list[tuple[str, ...]], sides: str) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, sides, widths, strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells)


def _verdict(verdict: EngineFit) -> str:
    if not verdict.supported:
        return "cannot run it"
    arena = f"arena {verdict.arena_bytes:,} bytes"
    sizes = f"{arena}, flash about {verdict.flash_bytes:,} bytes"
    return f"{sizes}; it does not fit" if verdict.problems else sizes
