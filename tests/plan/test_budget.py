import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.graphs import mlp
from tflm_gen.backends.deployment import Deployment
from tflm_gen.errors import InputError
from tflm_gen.ir.graph import Graph, Tensor
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.pipeline.schema import FullSpec
from tflm_gen.project.budget import KB, MB, fit

MQTT = {"sensor": {"type": "custom", "rate_hz": 10}, "sinks": {"mqtt": {"topic": "gestures"}}}
CAMERA = {"sensor": {"type": "camera", "rate_hz": 10}}


def budget(*arenas_kb, flash_kb=50, window_kb=2, **keys):
    spec = FullSpec.model_validate({"name": "a", "model": "a.tflite", "target": "esp32"} | keys)
    frame = Tensor("frame", "int8", (1, 96, 96, 3))
    graph = Graph([frame], [frame], [])
    models = [
        Deployment(graph=graph, arena_bytes=size * KB, flash_bytes=flash_kb * KB)
        for size in arenas_kb
    ]
    return fit(spec, models, window_kb * KB)


def refusal(*arenas_kb, **keys):
    with pytest.raises(InputError) as caught:
        budget(*arenas_kb, **keys)
    return str(caught.value)


def test_every_chip_has_its_room():
    assert all(chip.room.block_kb <= chip.room.free_kb < chip.ram_kb for chip in CHIPS.values())


def test_a_small_model_is_static():
    found = budget(10)
    assert found.placements == ("static",)
    assert (found.ram_bytes, found.flash_bytes, found.uses_psram) == (12 * KB, 50 * KB, False)


def test_a_large_arena_comes_from_the_heap_even_beside_psram():
    found = budget(140, psram_mb=4)
    assert (found.placements, found.uses_psram) == (("heap",), False)


def test_only_what_internal_ram_cannot_hold_goes_to_psram():
    found = budget(10, 200, psram_mb=4)
    assert found.placements == ("static", "psram")
    assert (found.ram_bytes, found.uses_psram) == (12 * KB, True)


def test_a_preset_brings_its_psram_and_flash():
    found = budget(900, board="esp-sensairshuttle", target=None)
    assert found.placements == ("psram",)
    assert found.flash_mb >= 8


def test_what_cannot_fit_is_refused_with_the_cure_for_that_chip():
    assert refusal(200).startswith(
        "model: the arena needs 200 KB of RAM, and beside ESP-IDF the esp32 has about 158 KB for "
        "it; set `psram_mb` if the module has PSRAM"
    )
    assert "use a chip with PSRAM" in refusal(500, target="esp32c3")
    assert "can use 4 MB of PSRAM" in refusal(5000, psram_mb=8)
    assert refusal(1, window_kb=300).startswith("window: the window needs 300 KB")


@pytest.mark.parametrize("key", ["longest", "length"])
@pytest.mark.parametrize(("arena_kb", "window_kb"), [(1, 300), (40, 110)])
def test_a_take_that_crowds_out_the_model_is_blamed_alone(key, arena_kb, window_kb):
    sensor = {"type": "custom", "rate_hz": 100, "channels": ["a"]}
    window = {"size": 20, "fit": "resample", key: 16384}
    text = refusal(arena_kb, window_kb=window_kb, sensor=sensor, window=window)
    assert text.startswith(f"window.{key}: the window and a take of 16,384 samples need")
    assert f"set a lower `window.{key}`" in text
    assert "arena" not in text


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_only_cures_that_can_work_are_offered(dtype):
    spec = FullSpec.model_validate({"name": "a", "model": "a.tflite", "target": "esp32"})
    with pytest.raises(InputError) as caught:
        fit(spec, [Deployment(graph=mlp(dtype), arena_bytes=5 * MB, flash_bytes=0)], 0)
    assert ("quantize" in str(caught.value)) == (dtype == "float32")
    assert "psram_mb" not in str(caught.value), "the esp32 addresses 4 MB of it"


def test_wifi_and_the_camera_take_their_share():
    assert budget(140).placements == ("heap",)
    assert "beside ESP-IDF and Wi-Fi" in refusal(140, **MQTT)
    assert budget(10, **MQTT).app_partition_bytes > budget(10).app_partition_bytes
    assert budget(290, target="esp32s3").placements == ("heap",)
    camera = {"target": "esp32s3", "psram_mb": 2, **CAMERA}
    assert budget(290, **camera).placements == ("psram",)
    assert budget(10, **camera).uses_psram
    assert "the camera's frames need 2,026 KB" in refusal(1900, **camera)


@given(st.integers(1, 14_000))
def test_the_partition_holds_the_program_and_the_flash_holds_the_partition(flash_kb):
    found = budget(10, flash_kb=flash_kb, target="esp32s3")
    assert found.flash_bytes + 400 * KB < found.app_partition_bytes <= found.flash_mb * MB - 64 * KB
    assert found.app_partition_bytes % (64 * KB) == 0


@pytest.mark.parametrize(("flash_mb", "slot_kb"), [(2, 960), (4, 1984), (16, 8128)])
def test_ota_slots_fill_the_flash_whatever_the_model(flash_mb, slot_kb):
    for flash_kb in (1, 60):
        found = budget(10, flash_kb=flash_kb, flash_mb=flash_mb, ota=True)
        assert found.app_partition_bytes == slot_kb * KB


def test_ota_needs_a_known_flash_with_room_for_two_programs():
    assert "whose size is not known; add `flash_mb`" in refusal(10, ota=True)
    assert budget(10, flash_kb=500, flash_mb=2).app_partition_bytes == 1984 * KB
    assert "in each of the two slots" in refusal(10, flash_kb=500, flash_mb=2, ota=True)
    assert "partition scheme" in refusal(10, flash_mb=4, ota=True, framework="arduino")


def test_flash_that_is_too_small_is_refused():
    assert "the board has 2 MB; raise `flash_mb`" in refusal(10, flash_kb=2000, flash_mb=2)
    assert "the esp32 can address 4 MB" in refusal(10, flash_kb=5000, flash_mb=16)


def test_a_spec_may_set_its_own_limits():
    assert budget(10, budget={"ram_kb": 12, "flash_kb": 50}).ram_bytes == 12 * KB
    ram, flash = refusal(10, budget={"ram_kb": 11.5, "flash_kb": 49}).splitlines()
    assert ram.startswith(
        "budget.ram_kb: this needs 12 KB of internal RAM, over the budget of 11.5"
    )
    assert flash.startswith("budget.flash_kb: this needs 50 KB of flash")
