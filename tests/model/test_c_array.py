"""A C array of a model's bytes serves as the file does."""

import json

import pytest
from click.testing import CliRunner

from tests.support.graphs import as_model, mlp
from tflm_gen.commands.main import program
from tflm_gen.errors import InputError
from tflm_gen.frontend.reader import read_model

CONTENT = as_model(mlp()).content


def listed(spell="0x{:02x}".format, content=CONTENT):
    rows = (content[start : start + 12] for start in range(0, len(content), 12))
    return ",\n".join("  " + ", ".join(map(spell, row)) for row in rows)


def quoted(spell):
    rows = (CONTENT[start : start + 16] for start in range(0, len(CONTENT), 16))
    return "\n".join('"' + "".join(map(spell, row)) + '"' for row in rows)


XXD = f"unsigned char model_tflite[] = {{\n{listed()}\n}};\nunsigned int model_tflite_len = 1;\n"
SOURCES = {
    "xxd": XXD,
    "aligned": f"""/* See https://example.org, © 2020 */
#ifdef __has_attribute
#define ALIGNED __attribute__((aligned(4)))
#endif
extern const unsigned char g_model[];
const char *labels[] = {{"a // b", "c"}};
const float mean[3] = {{1.5, 2, 3}};
// const unsigned char old[] = {{{listed()[:70]}}};
alignas(16) const uint8_t g_model[{len(CONTENT)}] PROGMEM __attribute__((aligned(8))) =
{{ // the bytes
{listed()},
}};""",
    "short and upper case": f"const byte m[LEN]={{{listed('0X{:X}u'.format)}}};",
    "signed": f"const int8_t m[] = {{{listed(lambda x: str(x - 256 * (x > 127)))}}};",
    "casts and octal": f"char m[] = {{{listed('(char)0{:o}'.format)}}};",
    "hex strings": "const char m[] =\n" + quoted("\\x{:02x}".format) + ";",
    "octal strings": "const char m[] =\n" + quoted("\\{:03o}".format) + ";",
}


@pytest.mark.parametrize("form", SOURCES)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n")],
)
def test_every_way_to_write_and_save_it_gives_the_same_bytes(tmp_path, form, encoding, newline):
    (tmp_path / "model.cc").write_text(SOURCES[form], encoding, newline=newline)
    assert read_model(tmp_path / "model.cc").content == CONTENT


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("extern const unsigned char g_model[];", "only declares an array; name the .c"),
        ("const float w[] = {0.5, 1, 2, 3, 4, 5, 6, 7, 8};", "none of its arrays"),
        (XXD + XXD.replace("model_tflite", "other"), "several models: model_tflite, other"),
        (XXD[:500], "cut off"),
        (XXD.replace("[]", "[9]"), f"declared with 9 bytes, but holds {len(CONTENT)}"),
        (XXD.replace("\n};", ", 0x100\n};"), "something other than bytes"),
        (XXD.replace("\n};", ",\n...\n};"), "something other than bytes"),
        (f"char m[] = {{{listed(content=CONTENT[:200])}}};", "truncated or damaged"),
        ("version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("", "the file is empty"),
        ("a[" * 100_000 + '"\\' * 100_000 + "\n\n" + "/*" * 100_000, "none of its arrays"),
    ],
    ids=range(11),
)
def test_what_holds_no_single_model_is_refused(tmp_path, source, words):
    (tmp_path / "model.h").write_text(source)
    with pytest.raises(InputError, match=words):
        read_model(tmp_path / "model.h")


def test_it_gives_the_project_that_the_file_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.h").write_text(XXD)
    (tmp_path / "model.tflite").write_bytes(CONTENT)
    manifests = []
    for name in ("model.h", "model.tflite"):
        for arguments in (["init", name, "-o", f"{name}.yaml"], ["build", f"{name}.yaml"]):
            result = CliRunner().invoke(program, arguments)
            assert result.exit_code == 0, result.output
        manifests.append(json.loads((tmp_path / "generated/model/manifest.json").read_text()))
    assert manifests[0]["models"] == manifests[1]["models"]
