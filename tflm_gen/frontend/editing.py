"""Sets keys in a YAML text, and leaves every other character as it is."""

import math
from collections.abc import Mapping

import yaml


def flow_text(value: object) -> str:
    """A value as YAML on one line."""
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf
    )
    return text.strip()[1:-1]


def with_keys(text: str, keys: Mapping[str, object], path: tuple[str, ...] = ()) -> str:
    """The text with these values. One that is a mapping sets only the keys that it has."""
    for name, value in keys.items():
        section = _node_at(text, path)
        entry = next((pair for pair in section.value if pair[0].value == name), None)
        if not entry:
            text = _added(text, section, name, value, is_spread=not path)
        elif isinstance(value, Mapping) and isinstance(entry[1], yaml.MappingNode):
            text = with_keys(text, value, (*path, name))
        else:
            start, end = entry[1].start_mark.index, entry[1].end_mark.index
            text = text[:start] + " " * (start == end) + flow_text(value) + text[end:]
    return text


def _node_at(text: str, path: tuple[str, ...]) -> yaml.MappingNode:
    # The reader takes a no-break space for a space.
    node = yaml.compose(text.replace("\N{NO-BREAK SPACE}", " "), yaml.SafeLoader)
    for name in path:
        assert node
        node = next(child for key, child in node.value if key.value == name)
    assert isinstance(node, yaml.MappingNode)
    return node


def _added(text: str, section: yaml.MappingNode, name: str, value: object, is_spread: bool) -> str:
    """The text with a new last key. `is_spread` gives each key of its value a line."""
    entry = flow_text({name: value})[1:-1]
    if section.flow_style:
        at = _end(section.value[-1][1]) if section.value else section.start_mark.index + 1
        return text[:at] + ", " * bool(section.value) + entry + text[at:]
    lines = [entry]
    if is_spread and isinstance(value, Mapping):
        lines = [f"{name}:", *(f"  {flow_text(dict([pair]))[1:-1]}" for pair in value.items())]
    end = _end(section)
    at = end + len(text[end:].partition("\n")[0].removesuffix("\r"))
    start = ("\r\n" if "\r\n" in text else "\n") + " " * section.value[0][0].start_mark.column
    return text[:at] + "".join(start + line for line in lines) + text[at:]


def _end(node: yaml.Node) -> int:
    """Where a node's text ends. That of a block's own mark includes the comments after it."""
    if not isinstance(node, yaml.CollectionNode) or node.flow_style:
        return int(node.end_mark.index)
    return _end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
