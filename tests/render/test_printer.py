import pytest

from tflm_gen.project.render import printer
from tflm_gen.project.render.printer import Printer

SOURCE = """\
#ifndef TG_H
#if TG_USE_A && !TG_USE_B
only_a
#ifdef ESP_PLATFORM
tg_chip();
#else
host
#endif
#elif TG_USE_B || TG_USE_A /* a comment */
b
#else
neither
#endif
#endif
"""


@pytest.fixture(autouse=True)
def templates(tmp_path, monkeypatch):
    (tmp_path / "part").mkdir()
    (tmp_path / "part/tg_logic.c").write_text(SOURCE)
    (tmp_path / "part/words.j2").write_text("tg_label {{ label }}")
    monkeypatch.setattr(printer, "TEMPLATES", tmp_path)


@pytest.mark.parametrize(
    ("a", "b", "body"),
    [
        (True, False, "only_a\n#ifdef ESP_PLATFORM\nwand_chip();\n#else\nhost\n#endif\n"),
        (True, True, "b\n"),
        (False, False, "neither\n"),
    ],
)
def test_only_the_branch_in_use_is_printed(a, b, body):
    files = Printer("wand", {"a": a, "b": b}).file("part/tg_logic.c")
    assert files["wand_logic.c"].text == f"#ifndef WAND_H\n{body}#endif\n"


def test_an_unknown_switch_is_an_error():
    with pytest.raises(KeyError):
        Printer("wand").text("part/tg_logic.c")


def test_the_prefix_leaves_a_users_words_alone():
    assert Printer("wand").text("part/words.j2", label="tg_x") == "wand_label tg_x"
