"""The `tflm-gen` program: finds the commands, and turns their errors into exit statuses."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from importlib import import_module

import click

from tflm_gen import __version__
from tflm_gen.errors import CheckFailed, InputError

# In the order in which a project needs them.
COMMANDS = (
    "inspect",
    "init",
    "build",
    "test",
    "profile",
    "collect",
    "convert",
    "eval",
    "tune",
    "diff",
    "schema",
)


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return (
            import_module(f"tflm_gen.commands.{cmd_name}").command if cmd_name in COMMANDS else None
        )

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except CheckFailed as failure:
            click.echo(failure, err=True)
            ctx.exit(1)
        except InputError as error:
            for problem in error.problems:
                click.echo(f"error: {problem}", err=True)
            ctx.exit(2)
        except MemoryError:
            click.echo(
                "error: the memory ran out; split large recordings into several files", err=True
            )
            ctx.exit(2)
        except BrokenPipeError:
            raise
        except OSError as error:
            cure = "check the path, its permissions and the free space"
            click.echo(f"error: {error.filename or 'system'}: {error.strerror}; {cure}", err=True)
            ctx.exit(2)


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tflm-gen")
def program() -> None:
    """Compile a .tflite gesture model and a YAML spec into an ESP-IDF project or Arduino library.

    Exit status: 0 fine, 1 a check failed, 2 bad input.
    """


def _stop_like_ctrl_c() -> None:
    """Makes termination signals unwind as Ctrl-C does, so that a half-made change is undone."""

    def stop(number: int, _: object) -> None:
        # A closing terminal and its shell each send SIGHUP, and the second must not cut this short.
        if signal.Signals(number).name == "SIGHUP":
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in signal.Signals:
        is_ending = number.name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
        if is_ending and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)


def main() -> None:
    _stop_like_ctrl_c()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Start-up makes many objects and no garbage. Collecting that often costs a tenth of a build.
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)
    # Our matrices are small, and OpenBLAS's idle threads spin on the cores that we need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The search for them reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    program(prog_name="tflm-gen")
