"""The source keeps its shape: imports run the way the data does, and each name means one thing."""

import ast
import re
from collections import Counter
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

from tflm_gen.project.render.printer import TEMPLATES

PACKAGE = Path(__file__).parents[2] / "tflm_gen"
SOURCES = {path: path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")}
ORDER = [
    *("errors", "quiet", "ir", "frontend", "passes", "reference", "backends", "pipeline"),
    *("recordings", "project", "verify", "generate", "api", "commands", "__main__", "__init__"),
]


def test_each_package_imports_only_earlier_ones():
    backwards = []
    for path, text in SOURCES.items():
        step = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        imported = re.findall(r"(?:from|import) tflm_gen\.(\w+)", text)
        backwards += [(path, name) for name in imported if ORDER.index(name) > ORDER.index(step)]
    assert backwards == []


def test_no_type_is_a_builtin_twice():
    names = Counter(
        name for text in SOURCES.values() for name in re.findall(r"^class ([A-Z]\w*)", text, re.M)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_every_operator_that_the_source_compares_with_is_a_builtin():
    compared = {
        literal.value
        for text in SOURCES.values()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Compare) and getattr(node.left, "attr", "") == "kind"
        for literal in ast.walk(node)
        if isinstance(literal, ast.Constant) and str(literal.value).isupper()
    }
    assert len(compared) > 20
    assert compared - set(vars(schema.BuiltinOperator)) == set()


def test_the_templates_have_few_switches():
    texts = (path.read_text(encoding="utf-8") for path in TEMPLATES.rglob("tg_*"))
    assert len({name for text in texts for name in re.findall(r"TG_USE_\w+", text)}) <= 80
