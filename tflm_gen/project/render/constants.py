"""Prints the parts' constants as macros and types."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from tflm_gen.pipeline.constants import Code, Constant, CType, Enumerators, Row
from tflm_gen.project.render.files import Files, Role
from tflm_gen.project.render.printer import Printer
from tflm_gen.project.render.text import c_comment, c_float, c_string, c_table, c_type

_TITLES = {
    "config": "What the spec sets for each part, beside what tg_pipeline.h has.",
    "trained": "Constants that retraining may change.",
    "tables": "Long tables.",
}
_PLACES = {
    "config": ("include/tg_config.h", Role.LOGIC),
    "trained": ("include/tg_trained.h", Role.SUMMARY),
    "tables": ("tg_tables.h", Role.DATA),
}


def definition(printer: Printer, constant: Constant) -> str:
    """The `#define`, `typedef` or `enum` for a constant."""
    name, value = constant.name, constant.value
    comment = f"/* {c_comment(constant.comment)} */" if constant.comment else ""
    above = f"\n{comment}\n" if comment else "\n"
    if isinstance(value, CType):
        return f"{above}typedef {c_type(value)} {printer.prefix}_{name};"
    name = f"{printer.prefix.upper()}_{name}"
    if isinstance(value, Enumerators):
        return f"{above}enum {{\n{''.join(f'{name}_{each},' for each in value)}\n}};"
    text = _value(printer, value)
    if "\n" in text:
        return f"{above}#define {name} " + text.replace("\n", " \\\n") + "\n"
    return f"#define {name} {f'({text})' if text[0] == '-' else text} {comment}".rstrip()


def _value(printer: Printer, value: object) -> str:
    match value:
        case Code():
            return printer.renamed(value)
        case str():
            return c_string(value)
        case bool():
            return str(value).lower()
        case float() | np.floating():
            return c_float(float(value))
        case np.ndarray():
            return f"{{\n{c_table(value)}\n}}"
        case dict():
            return f"{{{', '.join(f'.{k} = {_value(printer, v)}' for k, v in value.items())}}}"
        case list() if value and isinstance(value[0], Row):
            lines = (
                f"    {_value(printer, item)}," + f" /* {c_comment(about)} */" * bool(about)
                for item, about in value
            )
            return "\n".join(["{", *lines, "}"])
        case list():
            return f"{{{', '.join(_value(printer, item) for item in value)}}}"
    return str(value)


def constant_headers(printer: Printer, constants: Iterable[tuple[str, Constant, str]]) -> Files:
    """The headers for these constants, each given with its part's name and its `definition`."""
    headers: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for part, constant, text in constants:
        headers[constant.header][part].append(text)
    files: Files = {}
    for header, sections in headers.items():
        context = {
            "header": header,
            "title": printer.renamed(_TITLES[header]),
            "sections": sections,
        }
        template = "pipeline/include/tg_config.h.j2"
        files |= printer.file(
            template, *_PLACES[header], has_trained="trained" in headers, **context
        )
    return files
