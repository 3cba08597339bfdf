"""What stages, sensors and sinks have in common, and how they are found."""

import pkgutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, ClassVar, TypeVar

from tflm_gen.errors import Key, Problem, suggest
from tflm_gen.frontend.section import Section
from tflm_gen.pipeline.constants import Constant
from tflm_gen.pipeline.spec import Spec

_P = TypeVar("_P", bound="Part")


class Part:
    """One piece of a pipeline. It owns its spec keys, its checks and its C."""

    name: ClassVar[str]
    """Its C is `tg_<name>.c`, and `TG_USE_<NAME>` tells other C whether it is there."""
    keys: Any
    """Annotate this with the `Section` that holds the part's own keys."""

    def __init__(self, spec: Spec, keys: object) -> None:
        self.spec, self.keys = spec, keys

    @classmethod
    def section(cls) -> type[Section]:
        hints = (vars(base).get("__annotations__", {}).get("keys") for base in cls.__mro__)
        return next((hint for hint in hints if hint not in (None, Any)), Section)

    @property
    def is_used(self) -> bool:
        """Whether the spec sets any of its keys."""
        return any(getattr(self.keys, key) for key in self.section().model_fields)

    @property
    def sources(self) -> tuple[str, ...]:
        """Its templates, within its component's folder."""
        return (f"tg_{self.name}.c",)

    def problems(self) -> Iterator[Problem]:
        """Every problem with its keys."""
        yield from ()

    def constants(self) -> Iterator[Constant]:
        """The constants for its C. Those that nothing uses are not printed."""
        yield from ()

    def switches(self) -> Mapping[str, object]:
        """For each `#if TG_USE_<NAME>` of its C, whether it holds. None depends on weights."""
        return {}

    def ram_bytes(self) -> int:
        """At most what it takes of the internal RAM."""
        return 0


def parts_in(package: str, base: type[_P]) -> list[type[_P]]:
    """The named subclasses of `base` that the modules of a package define."""
    paths = import_module(package).__path__
    modules = [import_module(f"{package}.{found.name}") for found in pkgutil.iter_modules(paths)]
    return [
        each
        for module in modules
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, base) and "name" in vars(each)
        if each.__module__ == module.__name__
    ]


def repeated(names: Sequence[str], key: Key, noun: str) -> Iterator[Problem]:
    for name, count in Counter(names).items():
        if count > 1:
            second = names.index(name, names.index(name) + 1)
            yield Problem(f"the {noun} {name!r} is listed twice", "list each once", (*key, second))


def unknown(names: Iterable[tuple[Key, str]], known: Sequence[str], noun: str) -> Iterator[Problem]:
    for key, name in names:
        if known and name not in known:
            yield Problem(f"unknown {noun} {name!r}", suggest(name, known), key)


def listed(key: Key, names: Sequence[str]) -> list[tuple[Key, str]]:
    return [((*key, index), name) for index, name in enumerate(names)]
