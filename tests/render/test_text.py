import subprocess

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support.host import compile_c
from tflm_gen.project.render.text import c_bytes, c_comment, c_float, c_string, c_table, markdown

AWKWARD = [
    'say "hi"',
    "%s%n",
    "*/ x /*",
    "/*/",
    "é1",
    "a\\",
    "??/",
    "???=",
    "a\nb",
    "\u202e",
    "挥手",
]


def test_strings_and_comments_stay_text_in_c(tmp_path):
    lines = [f"/* {c_comment(text)} */ puts({c_string(text)});" for text in AWKWARD]
    source = tmp_path / "main.c"
    source.write_text("#include <stdio.h>\nint main(void) {\n" + "\n".join(lines) + "\n}\n")
    program = compile_c([source], [], tmp_path / "main", flags=())
    assert subprocess.check_output([program]).decode() == "\n".join(AWKWARD) + "\n"


@given(st.text(alphabet="*/?\\\n a"))
def test_a_comment_cannot_end_early(text):
    assert not any(part in c_comment(text) for part in ("*/", "/*", "??", "\n"))


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_float_literal_gives_the_same_float_back(value):
    literal = c_float(value)
    assert "." in literal or "e" in literal
    assert np.float32(literal.removesuffix("f")) == np.float32(value)


@given(st.lists(st.integers(-(2**31), 2**31 - 1), min_size=1, max_size=300))
def test_a_table_keeps_its_values_within_the_line_width(values):
    table = c_table(values)
    assert [int(item) for item in table.replace(",", " ").split()] == values
    assert max(map(len, table.splitlines())) <= 100


def test_bytes_are_hexadecimal():
    assert c_bytes(bytes([0, 171])) == "    0x00, 0xab,"


def test_markdown_escapes_markup_and_leaves_names_readable():
    assert markdown("a|b <i> *x* _y_ CONV_2D") == r"a\|b \<i\> \*x\* \_y\_ CONV_2D"
