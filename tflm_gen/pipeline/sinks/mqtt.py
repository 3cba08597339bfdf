"""Publishes events to an MQTT broker over Wi-Fi."""

from collections.abc import Iterator
from typing import ClassVar

from pydantic import Field

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import Section
from tflm_gen.pipeline.constants import Constant
from tflm_gen.pipeline.device import Dependency, Sink


class MqttSettings(Section):
    topic: str = Field(min_length=1, max_length=255)
    """Where events are published. The broker and all credentials are set in menuconfig."""
    max_age_ms: int = Field(default=1000, ge=10, le=3_600_000)
    """An event that could not be sent within this time is dropped, never sent late."""


class MqttKeys(Section):
    mqtt: MqttSettings | None = None
    """Publish events over Wi-Fi."""


class Mqtt(Sink):
    name = "mqtt"
    keys: MqttKeys
    sources = ("idf/tg_wifi.c", "idf/tg_mqtt.c", "idf/tg_mqtt.Kconfig")
    requires = (
        *("esp_event", "esp_netif", "esp_wifi", "lwip", "mbedtls", "mqtt", "nvs_flash"),
        "tcp_transport",
    )
    dependencies = (Dependency("espressif/mqtt", "^1.0.0", condition="idf_version >=6.0"),)
    stack_bytes: ClassVar = {"publishing": 4096}
    flash_bytes = 896 * 1024
    static_bytes = 48 * 1024
    load = "Wi-Fi"

    def ram_bytes(self) -> int:
        return 112 * 1024

    def problems(self) -> Iterator[Problem]:
        assert self.keys.mqtt
        topic, chip = self.keys.mqtt.topic, self.spec.chip
        if not chip.has_wifi:
            cure = "choose a chip that has, or remove `mqtt`"
            yield Problem(f"the {chip.name} has no Wi-Fi", cure, ("sinks", "mqtt"))
        if "://" in topic or any(c in "#+" or not c.isprintable() for c in topic):
            cure = "write a plain topic, such as gesture/command; the broker is set in menuconfig"
            yield Problem(f"cannot publish to {topic!r}", cure, ("sinks", "mqtt", "topic"))

    def constants(self) -> Iterator[Constant]:
        assert self.keys.mqtt
        yield Constant("MQTT_TOPIC", self.keys.mqtt.topic)
        yield Constant("MQTT_MAX_AGE_MS", self.keys.mqtt.max_age_ms, "an older event is dropped")
