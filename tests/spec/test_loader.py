from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pipeline import classifier
from tflm_gen.errors import InputError
from tflm_gen.frontend.writer import write_model
from tflm_gen.pipeline.loader import read_spec
from tflm_gen.project.checking import load_checked

SPEC = """\
name: wand
model: wand.tflite
labels: [on, off, no, 1, 01, null]
board: esp-sensairshuttle
sensor:
  type: bmi270
  rate_hz: 200
  channels: [gyro_x, gyro_y, gyro_z]
  gyro: {range_dps: 2000, unit: dps}
window: {size: 200, hop: 30}
decision:
  min_confidence: 1e-3
"""


def read(folder, content):
    path = folder / "spec.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_spec(path)


def problems(folder, content):
    try:
        found = read(folder, content)[1]
    except InputError as error:
        found = error.problems
    return [str(problem).removeprefix(str(folder / "spec.yaml")) for problem in found]


@pytest.mark.parametrize(
    "content",
    [
        SPEC,
        "\ufeff" + SPEC,
        SPEC.replace("\n", "\r\n"),
        SPEC.encode("utf-16"),
        SPEC.replace(" ", "\xa0"),
        f"---\n{SPEC}sinks:",
    ],
)
def test_a_spec_as_people_type_and_save_it(tmp_path, content):
    spec, found = read(tmp_path, content)
    assert found == []
    assert spec.labels == ("on", "off", "no", "1", "01", "null")
    assert spec.decision.min_confidence == 0.001


def test_all_problems_come_at_once_with_line_key_and_cure(tmp_path):
    content = (
        SPEC.replace("size:", "sise:").replace(", unit: dps", "").replace("1e-3", "85%")
        + "engine: compield\ncooldown_ms: 3\nname: again\n"
    )
    assert problems(tmp_path, content) == [
        ":9: sensor.gyro.unit: this key is missing; "
        "add it (the unit that the model was trained on)",
        ":10: window.sise: unknown key; did you mean 'size'?",
        ":12: decision.min_confidence: found '85%'; "
        "write a number with a decimal point and no unit",
        ":13: engine: unknown value 'compield'; did you mean 'compiled'?",
        ":14: cooldown_ms: unknown key; move it under `decision`",
        ":15: name: this key is already set on line 1; keep one of the two",
    ]


def test_a_list_of_one_needs_no_brackets(tmp_path):
    spec, found = read(tmp_path, SPEC + "  background: off\ngolden: {recordings: data}")
    assert (spec.decision.background, spec.golden.recordings, found) == (("off",), ("data",), [])


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("sensor:", "sensors:", ("sensors",)),
        ("board:", "bord:", ("bord",)),
        ("name: wand", "name: My Wand", ("name",)),
        ("esp-sensairshuttle", "esp32c7", ("board",)),
        ("board: esp-sensairshuttle", "", ("target",)),
        ("bmi270", "bno055", ("sensor", "type")),
        ("rate_hz: 200", "rate_hz: fast", ("sensor", "rate_hz")),
        (", unit: dps", "", ("sensor", "gyro", "unit")),
        ("rate_hz: 200", "rate_hz: 200\n  sda: GPIO4", ("sensor", "sda")),
        ("{range_dps: 2000, unit: dps}", "2000", ("sensor", "gyro")),
        ("hop: 30", "hop: 0", ("window", "hop")),
    ],
)
def test_one_fault_neither_hides_nor_invents_others(tmp_path, old, new, key):
    (tmp_path / "wand.tflite").write_bytes(write_model(classifier([100, 3])))
    (tmp_path / "spec.yaml").write_text(SPEC.replace(old, new))
    with pytest.raises(InputError) as raised:
        load_checked(tmp_path / "spec.yaml")
    assert Counter(p.key for p in raised.value.problems) == Counter(
        [key, ("labels",), ("window", "size")]
    )


def test_the_rest_of_a_spec_survives_a_fault_that_nothing_depends_on(tmp_path):
    spec, found = read(tmp_path, SPEC.replace("1e-3", "85") + "colour: red\n")
    assert spec.window.size == 200
    assert [problem.key for problem in found] == [("decision", "min_confidence"), ("colour",)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "a spec is a set of keys"),
        (SPEC.replace("  type", "\ttype"), ":6: this is not valid YAML"),
        (SPEC.replace("null]", "null"), "from line 3"),
        (SPEC.replace("off", "é").encode("cp1252"), "save it as UTF-8"),
        (SPEC.replace("esp-sensairshuttle", "esp32c3"), "write `target: esp32c3`"),
        (SPEC.replace("board: esp-sensairshuttle", "target: esp32-s3"), "did you mean 'esp32s3'"),
        (SPEC + "target: esp32\n", "has an esp32c5, not an esp32"),
        (SPEC.replace("hop: 30", "hop:30"), "put a space after the colon"),
        (SPEC.replace("name: wand", "name: My Wand"), "lower-case letters"),
        (SPEC.replace("2000", "2,000"), "a comma ends a value"),
        (SPEC.replace("unit: dps", "unit: deg/s"), "'deg/s'; use dps, rad/s or counts;"),
        (SPEC.replace("hop", "stride"), "did you mean 'hop'"),
        (SPEC.replace("range_dps", "range"), "did you mean 'range_dps'"),
        (SPEC.replace("min_confidence", "threshold"), "did you mean 'min_confidence'"),
        (SPEC.replace("1e-3", "85"), "a share from 0 to 1"),
        (SPEC.replace("{size: 200, hop: 30}", "200"), "such as {size: ..., hop: ...}"),
        (SPEC.replace("wand.tflite", r'"C:\Users\wand.tflite"'), "use / or single quotes"),
        (SPEC + "normalize: {mean: [0. 0. 0.], std: 1}", "put commas between the numbers"),
        ("a: " + "[" * 50 + "]" * 50, "16 levels deep"),
        ("a:\n" + "- " * 100_000, "16 levels deep"),
        ("a: &a [*a]", "16 levels deep"),
        (
            "k0: &k0 [x, x]\n"
            + "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(9)),
            "100,000 values",
        ),
        ("#" * (2 << 20), "1 MB at most"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_a_bad_spec_names_its_cause(tmp_path, content, expected):
    assert expected in "\n".join(problems(tmp_path, content))


@given(st.integers(0, len(SPEC)), st.integers(0, 12), st.text(":,[]{}&*!-#?'\n x1", max_size=4))
def test_any_slip_of_the_keyboard_is_a_problem_with_a_cure(tmp_path_factory, start, cut, typed):
    content = SPEC[:start] + typed + SPEC[start + cut :]
    assert all("; " in line for line in problems(tmp_path_factory.mktemp("spec"), content))
