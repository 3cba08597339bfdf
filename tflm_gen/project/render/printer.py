"""Prints the files under templates/ for one project.

Every template is written with the prefix `tg_` (or `TG_`), which becomes the project's own, in
file names too. Its optional parts stand between

    #if TG_USE_TRIGGER        also: !TG_USE_TRIGGER, TG_USE_A || TG_USE_B, TG_USE_A && TG_USE_B
    #elif ..., #else, #endif

and only the branch that the project uses is printed. A template that ends in `.j2` then goes
through Jinja; any other is real C, CMake or Kconfig that tools can read as it is.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import jinja2

from tflm_gen.project.render.files import File, Files, Role
from tflm_gen.project.render.text import FILTERS

_PACKAGE = Path(__file__).parents[2]
# A wheel carries the templates inside the package; a checkout has them beside it.
TEMPLATES = next(p / "templates" for p in (_PACKAGE, _PACKAGE.parent) if (p / "templates").is_dir())

_CONDITIONAL_LINE = re.compile(r"^(#(?:if|el|endif).*\n)", re.MULTILINE)
_DIRECTIVE = re.compile(r"#(if|ifdef|ifndef|elif|else|endif)\b\s*(.*?)\s*(?:/[*/].*)?\s*")


@dataclass(frozen=True)
class Printer:
    prefix: str
    switches: Mapping[str, object] = field(default_factory=dict)
    """For each TG_USE_NAME that the templates test, NAME in lower case and whether it is on."""

    def text(self, template: str, /, **context: object) -> str:
        # The prefix goes into the template's source, so that users' own words are never renamed.
        source = (TEMPLATES / template).read_text(encoding="utf-8")
        text = self.renamed("".join(self._used_lines(source)))
        if not template.endswith(".j2"):
            return text
        return _compiled(text).render(context, prefix=self.prefix, use=self.switches)

    def renamed(self, code: str) -> str:
        def replacement(match: re.Match[str]) -> str:
            return f"{self.prefix.upper() if match[0].isupper() else self.prefix}_"

        return re.sub(r"(?<![A-Za-z0-9])(?:tg|TG)_", replacement, code)

    def file(
        self, template: str, path: str = "", role: Role = Role.LOGIC, /, **context: object
    ) -> Files:
        """One file. Its path is by default the template's, less the first folder and `.j2`."""
        path = path or template.partition("/")[2].removesuffix(".j2")
        return {self.renamed(path): File(self.text(template, **context), role)}

    def _used_lines(self, source: str) -> Iterator[str]:
        # For each open #if, whether each of its branches so far held; None if the test is C's own.
        open_tests: list[list[bool] | None] = []
        for line in _CONDITIONAL_LINE.split(source):
            match = _DIRECTIVE.fullmatch(line)
            word, condition = match.groups() if match else ("", "")
            if word.startswith("if"):
                open_tests.append([] if "TG_USE_" in condition else None)
            branches = open_tests[-1] if word else None
            if word == "endif":
                open_tests.pop()
            elif branches is not None:
                holds = word == "else" or self._holds(condition)
                branches.append(holds and not any(branches))
            if branches is None and all(test is None or test[-1] for test in open_tests):
                yield line

    def _holds(self, condition: str) -> bool:
        def is_true(term: str) -> bool:
            name = term.lstrip("!").removeprefix("TG_USE_").lower()
            return bool(self.switches[name]) != term.startswith("!")

        alternatives = condition.replace(" ", "").split("||")
        return any(all(map(is_true, terms.split("&&"))) for terms in alternatives)


_JINJA = jinja2.Environment(
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    optimized=False,  # Each template runs once, so optimizing it costs more than it saves.
)
_JINJA.filters.update(FILTERS)
_compiled = lru_cache(maxsize=256)(_JINJA.from_string)
