"""Reads YAML into plain lists, mappings and text, and keeps the line of every key."""

from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tflm_gen.errors import InputError, Key, Problem, bad_file
from tflm_gen.frontend import c_array

MAX_BYTES = 1 << 20
MAX_DEPTH = 16
MAX_VALUES = 100_000

YamlValue = str | None | list["YamlValue"] | dict[str, "YamlValue"]

_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


@dataclass
class Document:
    path: Path
    value: YamlValue = None
    lines: dict[Key, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    """Faults that did not stop the reading."""


def read_document(path: Path) -> Document:
    document = Document(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise bad_file(path, f"cannot read the spec ({error.strerror})", "check the path") from None
    if path.suffix.lower() in (".tflite", ".keras", ".h5", *c_array.SUFFIXES):
        cure = "name the spec first, or write a spec with `tflm-gen init`"
        raise bad_file(path, "this is a model, not a spec", cure)
    if len(content) > MAX_BYTES:
        raise bad_file(path, f"a spec may have {MAX_BYTES >> 20} MB at most", "check the path")
    # Text that is pasted from a web page brings no-break spaces, which YAML takes for letters.
    content = content.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    try:
        _limit_nesting(path, content)
        root = yaml.compose(content, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, error) from None
    except yaml.YAMLError:
        raise bad_file(path, "the spec is not UTF-8 text", "save it as UTF-8") from None
    document.value = _value(root, (), document) if root else None
    return document


def _limit_nesting(path: Path, content: bytes) -> None:
    """Refuses deep nesting from the flat stream of events, before the composer recurses."""
    depth = 0
    for event in yaml.parse(content, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _too_large(path)


def _value(node: yaml.Node, key: Key, document: Document) -> YamlValue:
    document.lines.setdefault(key, node.start_mark.line + 1)
    # Aliases let a short file stand for a huge or endless one.
    if len(key) > MAX_DEPTH or len(document.lines) > MAX_VALUES:
        raise _too_large(document.path)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, (*key, index), document) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, key, document)
    # In a list, `null` can only be a label.
    is_item = bool(key) and isinstance(key[-1], int)
    return None if node.tag == _NULL and not is_item else str(node.value)


def _mapping(node: yaml.MappingNode, key: Key, document: Document) -> dict[str, YamlValue]:
    mapping: dict[str, YamlValue] = {}
    for name, child in node.value:
        line = name.start_mark.line + 1
        if not isinstance(name, yaml.ScalarNode) or name.tag == _MERGE:
            cause, cure = "a key must be a plain word", "write each key out as `key: value`"
            document.problems.append(Problem(cause, cure, key, str(document.path), line))
            continue
        place = (*key, name.value)
        if name.value in mapping:
            cause = f"this key is already set on line {document.lines[place]}"
            problem = Problem(cause, "keep one of the two", place, str(document.path), line)
            document.problems.append(problem)
            continue
        document.lines[place] = line
        mapping[name.value] = _value(child, place, document)
    return mapping


def _syntax_error(path: Path, error: yaml.MarkedYAMLError) -> InputError:
    mark = error.problem_mark
    cause = " ".join(filter(None, (error.context, error.problem)))
    if error.context_mark and mark and error.context_mark.line != mark.line:
        cause = f"{error.problem} {error.context} from line {error.context_mark.line + 1}"
    cure = (
        "indent with spaces and not tabs, close every bracket, and put quotes around text that "
        "has any of : # , [ ] { } or starts with a symbol"
    )
    if "escape" in cause or "hexdecimal" in cause:
        cure = "a backslash inside double quotes is an escape, so use / or single quotes"
    return bad_file(path, f"this is not valid YAML ({cause})", cure, mark.line + 1 if mark else 0)


def _too_large(path: Path) -> InputError:
    cause = f"a spec may nest {MAX_DEPTH} levels deep and hold {MAX_VALUES:,} values at most"
    return bad_file(path, cause, "check that this file is a spec")
