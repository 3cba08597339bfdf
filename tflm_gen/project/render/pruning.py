"""Dead code elimination for printed C: drops each top-level definition that nothing uses.

It splits our own templates at their top-level statements, and follows names from one to the next.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

_NOT_CODE = re.compile(r"/\*.*?\*/|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'", re.DOTALL)
_USED_NAME = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*")
_INCLUDED = re.compile(r'#include "(?:.*/)?(.*?)"')
_INNERMOST = re.compile(r"\{[^{}]*\}|\([^()]*\)|\[[^\[\]]*\]")
_ALWAYS_KEPT = ("#", "}", 'extern ""', "typedef char", "__attribute__")
"""Directives, the ends of `extern "C"`, static assertions, and what only the linker calls."""
LOCAL = ("static", "typedef", "enum", "extern", "#")
"""The first words of the statements that define nothing with external linkage."""


@dataclass(eq=False)
class Statement:
    """One declaration, definition or directive, with the comments and blank lines before it."""

    text: str
    code: str
    """The text without comments and the contents of strings."""

    @cached_property
    def uses(self) -> set[str]:
        return set(_USED_NAME.findall(self.code))

    @cached_property
    def defines(self) -> set[str]:
        """The names that it defines. Empty for a statement that is always kept."""
        if self.code.startswith(_ALWAYS_KEPT):
            return set(re.findall(r"^#define (\w+)", self.code))
        enumerators = "".join(re.findall(r"^(?:typedef )?enum \{([^}]*)", self.code))
        code = re.sub(r"\)\s*\{.*", ");", self.code, flags=re.DOTALL)  # A function's body.
        code = re.sub(r"\(\*(\w+)\)|__attribute__\(\(.*?\)\)", r" \1", code)
        while (flatter := _INNERMOST.sub("@", code)) != code:
            code = flatter
        declarators = re.sub(r"=[^,;]*|\b(?:struct|union|enum)\s*@", "", code)
        names = re.findall(r"(?:^|,)\s*(\w+)", enumerators) + re.findall(
            r"(\w+)\s*[@,;]", declarators
        )
        return set(names)


@lru_cache(maxsize=256)
def statements(text: str) -> list[Statement]:
    code = _NOT_CODE.sub(lambda m: '""' * (m[0][0] != "/") + "\n" * m[0].count("\n"), text)
    lines, code_lines = text.split("\n"), [line.strip() for line in code.split("\n")]
    found, start, depth, first = [], 0, 0, ""
    for end, line in enumerate(code_lines, start=1):
        first = first or line
        if first.startswith(("#", 'extern ""')):
            is_last = not line.endswith("\\")
        else:
            depth = max(depth + line.count("{") - line.count("}"), 0)
            is_last = depth == 0 and line.endswith((";", "}"))
        if is_last:
            own = "\n".join(lines[start:end]) + "\n", "\n".join(code_lines[start:end]).strip()
            found.append(Statement(*own))
            start, first = end, ""
    return found


def _translation_units(texts: Mapping[str, str]) -> dict[str, set[str]]:
    """For each file, the .c files that it is compiled into."""
    named: dict[str, list[str]] = defaultdict(list)
    for path in texts:
        named[path.rpartition("/")[2]].append(path)
    included = {path: _INCLUDED.findall(text) for path, text in texts.items()}
    units: dict[str, set[str]] = defaultdict(set)
    pending = [(path, path) for path in texts if path.endswith(".c")]
    while pending:
        unit, path = pending.pop()
        if unit not in units[path]:
            units[path].add(unit)
            pending += [(unit, header) for name in included[path] for header in named[name]]
    return units


def live_statements(texts: Mapping[str, str], roots: Iterable[str]) -> set[Statement]:
    """The statements that the names `roots` lead to, in these files.

    What a .c file defines is seen elsewhere only if it has external linkage. What is static
    in a header is seen only by the files that are compiled with it, where those are known.
    """
    units = _translation_units(texts)

    def sees(user: str, path: str, statement: Statement) -> bool:
        if path.endswith(".c"):
            return path == user or not statement.code.startswith(LOCAL)
        is_apart = units[user] and units[path] and units[user].isdisjoint(units[path])
        return not (is_apart and statement.code.startswith("static"))

    definitions: dict[str, list[tuple[str, Statement]]] = defaultdict(list)
    pending = [("", name) for name in roots]
    live = set()
    for path, text in texts.items():
        for statement in statements(text):
            for name in statement.defines:
                definitions[name].append((path, statement))
            if not statement.defines:
                live.add(statement)
                pending += [(path, name) for name in statement.uses]
    while pending:
        user, name = pending.pop()
        for path, statement in definitions.get(name, ()):
            if statement not in live and sees(user, path, statement):
                live.add(statement)
                pending += [(path, used) for used in statement.uses]
    return live


def pruned(text: str, live: Collection[Statement]) -> str:
    """The live statements, without any conditional that is left empty."""
    groups: list[list[Statement]] = [[]]
    for statement in statements(text):
        if statement.code.startswith("#if"):
            groups.append([])
        gap = Statement("\n" * statement.text.startswith("\n"), "")
        groups[-1].append(statement if statement in live else gap)
        if statement.code.startswith("#endif"):
            group = groups.pop()
            if any(
                each.code and not each.code.startswith(("#if", "#el", "#endif")) for each in group
            ):
                groups[-1] += group
    return re.sub(r"\n{3,}", "\n\n", "".join(statement.text for statement in groups[0]))
