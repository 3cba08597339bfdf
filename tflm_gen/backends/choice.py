"""Finds an engine by its name, and imports it on first use."""

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from typing import Protocol, cast

from tflm_gen.backends.deployment import Deployment
from tflm_gen.backends.input_range import InputRange
from tflm_gen.backends.target import Target
from tflm_gen.errors import Problem
from tflm_gen.ir.graph import Graph

ENGINES = ("tflm", "compiled")


class Engine(Protocol):
    def refusals(self, graph: Graph, target: Target) -> list[Problem]:
        """Every layer that the engine cannot run, with the change to the model that cures it."""

    def deploy(self, graph: Graph, target: Target, given: InputRange | None = None) -> Deployment:
        """Prepares a graph that has no refusals for the chip."""


def engine_named(name: str) -> Engine:
    return cast(Engine, import_module(f"tflm_gen.backends.{name}.engine"))


def offering(engine: str, problems: Iterable[Problem]) -> list[Problem]:
    """Prefixes each problem's cure with the advice to use `engine`, which does not have it."""
    return [replace(p, cure=f"set `engine: {engine}`, or {p.cure}") for p in problems]
