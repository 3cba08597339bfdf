"""The project around the firmware: guards, sharing a program, and files for other tools."""

import json
import re
import subprocess
import tomllib
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import yaml

from specs.synthetic import wand
from tests.firmware.boards import EXAMPLES, board, spec_path
from tests.support.firmware import STAND_INS, compile_project, link, write_sdkconfig
from tests.support.host import WARNINGS, write_files
from tflm_gen.generate import generate
from tflm_gen.project.pace import pace_warning
from tflm_gen.project.planner import make_plan
from tflm_gen.project.render.files import Role
from tflm_gen.project.render.firmware import firmware_files, wiring

TWO_PROJECTS = """
#include "odd_mpu_firmware.h"
#include "wand_firmware.h"

void app_main(void)
{
    i2c_master_bus_handle_t bus;
    i2c_new_master_bus(&(i2c_master_bus_config_t){.sda_io_num = 1, .scl_io_num = 0}, &bus);
    wand_firmware_start(&(wand_firmware_options_t){.i2c_bus = bus});
    odd_mpu_firmware_start(&(odd_mpu_firmware_options_t){.i2c_bus = bus});
}
"""


def test_two_projects_run_in_one_application_on_its_bus(tmp_path):
    first, second = board("wand"), board("odd_mpu")
    includes = [
        *first.folder.glob("components/*/include"),
        *second.folder.glob("components/*/include"),
    ]
    (tmp_path / "main.c").write_text(TWO_PROJECTS)
    command = [
        "cc",
        "-c",
        *WARNINGS,
        f"-I{STAND_INS}",
        *(f"-I{path}" for path in includes),
        "main.c",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    objects = [
        path for one in (first, second) for path in one.folder.glob("*/*.o") if path.stem != "main"
    ]
    program = link("wand", first.folder, [*objects, tmp_path / "main.o"], tmp_path / "board")

    random = np.random.default_rng(100)
    stream = np.concatenate([np.zeros((400, 3)), wand.gesture(random, "v"), np.zeros((400, 3))])
    run = replace(first, program=program).run(4, (3, "type stats"), motion=stream)
    assert run.gestures == ["v"]
    assert run.stats["windows"] > 10  # the first to start has the console
    assert run.notes("bus") == [(0, "sda=1 scl=0")]
    assert ["MPU6050 was not found" in warning for warning in run.warnings] == [True]


@pytest.mark.parametrize("name", ["wand", "motion", "hand", "swipe", "pushed"])
def test_the_firmware_keeps_to_its_prefix_and_off_the_heap(name):
    objects = list((board(name).folder / "firmware").glob("*.o"))
    listing = subprocess.run(["nm", "-g", *objects], capture_output=True, text=True).stdout
    symbols = re.findall(r" ([A-Z]) (?!__)(\w+)", listing)
    assert all(symbol.startswith(f"{name}_") for kind, symbol in symbols if kind != "U")
    assert not {symbol for _, symbol in symbols} & {
        "malloc",
        "calloc",
        "realloc",
        "strtof",
        "strtod",
    }
    headers = Counter(path.name for path in board(name).folder.glob("components/**/*.h"))
    assert max(headers.values()) == 1


def compiler_errors(folder, source, **settings):
    write_sdkconfig(folder, **settings)
    includes = (
        folder,
        STAND_INS,
        *folder.glob("components/*/include"),
        *folder.glob("components/*"),
    )
    command = ["cc", "-fsyntax-only", *(f"-I{path}" for path in includes), folder / source]
    return re.findall(
        r"error: (.*)", subprocess.run(command, capture_output=True, text=True).stderr
    )


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """Of built projects, so that their sdkconfig.h may be changed."""

    def copy(name):
        folder = tmp_path_factory.mktemp(name)
        for part in ("components", "main", "sdkconfig.defaults"):
            (folder / part).symlink_to(board(name).folder / part)
        return folder

    return copy


@pytest.mark.parametrize(
    ("name", "settings", "cure"),
    [
        ("wand", {"IDF_TARGET_ESP32C5": "n"}, "run idf.py set-target esp32c5"),
        ("swipe", {"SPIRAM_USE_MALLOC": "n"}, "needs PSRAM on the heap: delete sdkconfig"),
        ("swipe", {"SPIRAM_MODE_OCT": "n"}, "PSRAM is octal: delete sdkconfig"),
        ("swipe", {"PARTITION_TABLE_SINGLE_APP": "y"}, "choose partitions.csv"),
        ("swipe", {"ESPTOOLPY_FLASHSIZE_2MB": "y"}, "set 8 MB"),
        ("swipe", {"ESPTOOLPY_FLASHSIZE_16MB": "y"}, "the board has 8 MB"),
        ("motion", {"SPIRAM": "y"}, "the board has no PSRAM"),
        ("odd_mpu", {"ESP_CONSOLE_UART_DEFAULT": "y"}, "move the console to USB"),
    ],
)
def test_an_old_sdkconfig_stops_the_build_and_names_the_cure(copies, name, settings, cure):
    folder = copies(name)
    files = ("main/main.c", f"components/{name}_firmware/idf/{name}_start.c")
    (error,) = [text for file in files for text in compiler_errors(folder, file, **settings)]
    assert cure in error


@pytest.mark.parametrize(
    "settings", [{"WAND_CONSOLE_INPUT": "n"}, {"WAND_SELF_TEST": "n"}, {"ESP_CONSOLE_UART": "n"}]
)
def test_other_settings_compile_too(copies, settings):
    for part in ("start", "terminal"):
        source = f"components/wand_firmware/idf/wand_{part}.c"
        assert compiler_errors(copies("wand"), source, **settings) == []


def test_a_model_alone_gets_an_application_that_runs_its_golden_tests(tmp_path):
    spec = tmp_path / "alone.yaml"
    spec.write_text(
        f"name: alone\nmodel: {EXAMPLES}/motion.tflite\ntarget: esp32p4\nengine: compiled"
    )
    folder = write_files(generate(spec, tmp_path).files, tmp_path)
    assert sorted(path.name for path in folder.glob("components/*")) == [
        "alone_golden",
        "alone_model",
    ]
    write_sdkconfig(folder)
    (folder / "script").write_text("1000 end\n")
    command = [link(None, folder, compile_project(folder), folder / "board"), folder / "script"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith(
        "self-test passed\n"
    )


def test_the_users_files_are_the_users_and_no_file_names_a_network():
    files = firmware_files(make_plan(EXAMPLES / "hand.yaml"))
    assert {path for path, file in files.items() if file.role is Role.USER} == {
        "sdkconfig.user",
        "components/hand_user/CMakeLists.txt",
        "components/hand_user/hand_user.c",
        "components/hand_user/idf_component.yml",
    }
    kconfig = files["components/hand_firmware/Kconfig"].text
    assert re.findall(r'string ".*"\n +default (.*)', kconfig) == ['""'] * 5
    assert not any("bmi270" in path or "imu" in path for path in files)


def test_the_users_files_suit_whatever_the_spec_becomes():
    """They are written once, so no key but the name may change them."""

    def users_files(name):
        plan = make_plan(spec_path(name))
        files = firmware_files(replace(plan, spec=plan.spec.model_copy(update={"name": "same"})))
        return {path: file for path, file in files.items() if file.role is Role.USER}

    assert users_files("bosch") == users_files("relay") == users_files("pushed")


def test_wokwi_gets_the_circuit_of_an_mpu6050_spec():
    plan = make_plan(EXAMPLES / "motion.yaml")
    files = firmware_files(plan)
    assert tomllib.loads(files["wokwi.toml"].text)["wokwi"]["elf"] == "build/motion.elf"
    circuit = json.loads(files["diagram.json"].text)
    assert [part["type"] for part in circuit["parts"]] == [
        "board-esp32-devkit-c-v4",
        "wokwi-mpu6050",
    ]
    wires = dict(wire[:2] for wire in circuit["connections"])
    assert (wires["imu:SDA"], wires["imu:SCL"], wires["esp:TX"]) == (
        "esp:21",
        "esp:22",
        "$serialMonitor:RX",
    )
    assert wiring(plan) == [("MPU6050 SDA", "GPIO 21"), ("MPU6050 SCL", "GPIO 22")]

    on_usb = json.loads(firmware_files(make_plan(spec_path("odd_mpu")))["diagram.json"].text)
    assert on_usb["parts"][0]["attrs"]["serialInterface"] == "USB_SERIAL_JTAG"
    assert ["imu:AD0", "esp:3V3", "red", []] in on_usb["connections"]


@pytest.mark.parametrize(
    ("keys", "attributes"),
    [
        ("target: esp32\nflash_mb: 16", {"flashSize": "16"}),
        ("target: esp32\nflash_mb: 4\npsram_mb: 2", {"psramSize": "2", "psramType": "quad"}),
        ("board: esp-vocat", {"flashSize": "16", "psramSize": "8", "psramType": "octal"}),
    ],
)
def test_wokwi_gets_the_memory_of_the_spec(tmp_path, keys, attributes):
    text = spec_path("motion").read_text().replace("target: esp32", keys).replace("22", "18")
    (tmp_path / "spec.yaml").write_text(text)
    diagram = firmware_files(make_plan(tmp_path / "spec.yaml"))["diagram.json"]
    assert json.loads(diagram.text)["parts"][0]["attrs"] == {"flashSize": "4"} | attributes


@pytest.mark.parametrize("line", ["button: null", "button: ~", "button:"])
def test_a_presets_button_can_be_left_out(tmp_path, line):
    (tmp_path / "spec.yaml").write_text(f"{spec_path('wand').read_text()}{line}\n")
    plan = make_plan(tmp_path / "spec.yaml")
    assert not [path for path in firmware_files(plan) if "button" in path]
    assert "button" not in dict(wiring(plan))


def test_ota_gives_two_slots_and_stops_a_build_with_another_table(tmp_path):
    (tmp_path / "spec.yaml").write_text(
        f"{spec_path('motion').read_text()}ota: true\nflash_mb: 4\n"
    )
    folder = write_files(generate(tmp_path / "spec.yaml", tmp_path).files, tmp_path)
    rows = (folder / "partitions.csv").read_text().replace(" ", "").splitlines()
    assert rows[-3:] == [
        "otadata,data,ota,0x10000,8K",
        "ota_0,app,ota_0,0x20000,1984K",
        "ota_1,app,ota_1,,1984K",
    ]
    assert compiler_errors(folder, "main/main.c") == []
    for setting in ("PARTITION_TABLE_SINGLE_APP", "ESPTOOLPY_FLASHSIZE_2MB"):
        (error,) = compiler_errors(folder, "main/main.c", **{setting: "y"})
        assert "delete sdkconfig" in error


def test_the_firmware_asks_for_an_esp_idf_that_has_what_it_needs():
    (manifest,) = board("hand").folder.glob("components/*_firmware/idf_component.yml")
    assert yaml.safe_load(manifest.read_text())["dependencies"]["idf"] == ">=5.5.2"


def test_a_frame_rate_that_no_kernel_could_meet_is_warned_of():
    plan = make_plan(EXAMPLES / "swipe.yaml")
    assert pace_warning(plan) is None
    sensor = plan.spec.sensor.model_copy(update={"rate_hz": 25})
    hasty = replace(plan, spec=plan.spec.model_copy(update={"sensor": sensor}))
    assert "the frame rate of 25 Hz cannot be met" in pace_warning(hasty)
