"""A project holds only what it uses, and shows applications only what the manual does."""

import re
import subprocess
from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from tests.support.firmware import compile_project, write_sdkconfig
from tests.support.host import write_files
from tflm_gen.generate import generate
from tflm_gen.project.render.pruning import live_statements, pruned

WAND = Path(__file__).parents[2] / "specs/wand.yaml"
FORMS = [
    "/* Calls nothing else; see tg_f0. */\nint tg_f{0}(void)\n{{\n    return {1};\n}}",
    "#define tg_f{0} \\\n    ({1})",
    'static const struct {{\n    int tg_f;\n}} tg_f{0}[] = {{{{{1}}}, {{sizeof "tg_f1 }};"}}}};',
    "enum {{ tg_f{0} = {1} }};",
]


@given(
    st.lists(
        st.tuples(st.sampled_from(FORMS), st.sets(st.integers(0, 7), max_size=2)),
        min_size=8,
        max_size=8,
    )
)
def test_exactly_what_the_root_leads_to_is_kept(definitions):
    texts = [
        form.format(number, " + ".join(["0", *(f"tg_f{used}" for used in uses)]))
        for number, (form, uses) in enumerate(definitions)
    ]
    reached = {7}
    for _ in definitions:
        reached = reached.union(*(definitions[number][1] for number in reached))
    source = "\n\n".join(texts) + "\n"
    kept = pruned(source, live_statements({"a.h": source}, ["tg_f7"]))
    assert {number for number, text in enumerate(texts) if text in kept} == reached


def test_wand_is_small_and_uses_all_of_its_code(tmp_path):
    files = generate(WAND, tmp_path).files
    assert len(files) <= 60
    code = {p: f for p, f in files.items() if p.endswith((".c", ".h"))}
    text = re.sub(r"/\*.*?\*/", "", "".join(f.text for f in code.values()), flags=re.DOTALL)
    public = "".join(
        f.text for p, f in code.items() if re.search(r"include/wand_(pipeline|model\w*)\.h", p)
    )
    mentions = Counter(re.findall(r"\w+", text))
    names = re.findall(r"(?:#define|static inline [^(]*) \*?(\w+)", text)
    assert [name for name in names if mentions[name] == 1 and name not in public] == []

    write_sdkconfig(write_files(files, tmp_path))
    listing = subprocess.check_output(["objdump", "-tr", *compile_project(tmp_path)], text=True)
    defined = set(re.findall(r"^\w+ g .* (wand_\w+)$", listing, re.MULTILINE))
    referenced = set(re.findall(r"^\w+ R_\w+ +(wand_\w+)", listing, re.MULTILINE))
    assert len(defined) > 50
    headers = (f.text for p, f in code.items() if re.search(r"/wand_(pipeline|firmware)\.h$", p))
    assert defined - referenced <= set(re.findall(r"(\w+)[(\[]", "".join(headers)))


def test_an_application_sees_no_internal_constant(tmp_path):
    """Its own code may well define WAND_BUTTON_PIN."""
    files = generate(WAND, tmp_path).files
    seen = [
        f.text
        for p, f in files.items()
        if re.search(r"/wand_(pipeline|firmware|status|user)\.h$", p)
    ]
    assert set(re.findall(r'#include "(wand_\w+)', "".join(seen))) == {
        "wand_firmware",
        "wand_pipeline",
        "wand_status",
    }
    undone = set(re.findall(r"#undef WAND_(\w+)", "".join(seen)))
    assert set(re.findall(r"#define WAND_(\w+) ", "".join(seen))) - undone == {
        *("SAMPLE_SIZE", "RATE_HZ", "WINDOW_SIZE", "WINDOW_HOP", "LABEL_COUNT"),
    }


def test_a_static_name_is_not_kept_for_another_files_sake():
    texts = {"a.c": "static int oldest;\n", "b.c": "static int oldest;\nint s_f = oldest;\n"}
    live = live_statements(texts, ["s_f"])
    assert [pruned(text, live) for text in texts.values()] == ["", texts["b.c"]]


def test_a_headers_static_name_is_kept_only_for_files_that_include_it():
    texts = {
        "lib/inner.h": "static int used;\nstatic int logarithm;\n",
        "lib/outer.h": '#include "inner.h"\n',
        "a.c": '#include "outer.h"\nint s_a = used;\n',
        "b.c": "int s_b(int logarithm) { return logarithm; }\n",
    }
    live = live_statements(texts, ["s_a", "s_b"])
    assert pruned(texts["lib/inner.h"], live) == "static int used;\n"
