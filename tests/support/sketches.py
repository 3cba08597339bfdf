"""Builds a generated Arduino library, and sketches for it, to run on the simulated board.

library = build_library(Path("wand.yaml"), tmp_path)
run = library.board().run(10, motion=values)        # its example; or board(text_of_a_sketch)
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.firmware import SIMULATOR, Board, compile_files, include_flags, link
from tests.support.host import SANITIZERS, WARNINGS, write_files
from tflm_gen.generate import generate
from tflm_gen.pipeline.spec import Spec

CORE = Path(__file__).with_name("arduino")
# Core 2.0 builds as C++11.
CPP = ["-x", "c++", "-std=gnu++11", "-fno-rtti", "-fno-exceptions", f"-I{CORE}"]


@dataclass(frozen=True)
class Library:
    spec: Spec
    folder: Path
    objects: list[Path]

    def board(self, sketch=None, beside=()):
        """`beside` are other libraries that the sketch uses."""
        home = Path(tempfile.mkdtemp(dir=self.folder))
        (example,) = self.folder.glob("examples/*/*.ino")
        (home / "sketch.cpp").write_text(sketch or example.read_text())
        libraries = (self, *beside)
        flags = [*CPP, *(flag for each in libraries for flag in include_flags(each.folder))]
        objects = [path for each in libraries for path in each.objects]
        compile_files([CORE / "core.cpp"], home, *flags, f"-I{SIMULATOR}", "-Wall", "-Werror")
        objects += compile_files([home / "sketch.cpp"], home, *flags, *WARNINGS)
        watched = self.spec.name if self.spec.sensor else None
        program = link(watched, self.folder, [*objects, "-lstdc++"], home / "board")
        return Board(self.spec, home, program)


def build_library(spec_path, folder):
    project = generate(spec_path, folder)
    spec, source = project.plan.spec, write_files(project.files, folder) / "src"
    settings = f"#define CONFIG_IDF_TARGET_{spec.chip.name.upper()} 1\n"
    (folder / "sdkconfig.h").write_text(f"{settings}#define CONFIG_FREERTOS_HZ 1000\n")
    strict = [*WARNINGS, *include_flags(folder)]
    compile_files(list(source.glob("*.c")), folder / "objects", "-std=c99", "-pedantic", *strict)
    objects = compile_files(
        list(source.glob("*.cpp")), folder / "objects", *CPP, *strict, *SANITIZERS
    )
    return Library(spec, folder, objects)
