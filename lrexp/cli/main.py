"""The `lrexp` command: its process, errors and exit status."""

import ctypes
import gc
import os
import sys
from contextlib import suppress
from typing import Any

import click

from lrexp import __version__
from lrexp.cli import data_commands, run_commands, show_command
from lrexp.errors import InputError, printable


class _Lrexp(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Turn the errors that a person can mend into one line, with no traceback."""
        try:
            return super().invoke(ctx)
        except InputError as error:
            _fail(str(error), 2)
        except KeyboardInterrupt:
            _fail("interrupted", 130)
        except BrokenPipeError:
            raise SystemExit(0) from None
        except MemoryError:
            _fail("lrexp: out of memory; try a lower --jobs, fewer derived features, or a larger machine", 1)
        except OSError as error:
            _fail(f"{error.filename or 'lrexp'}: {error.strerror or error}", 1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def _fail(message: str, status: int) -> None:
    click.echo(printable(message), err=True)
    raise SystemExit(status)


@click.group(cls=_Lrexp, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="lrexp")
def cli() -> None:
    """Which features should a linear model keep, by which criterion, and is the difference real?

    \b
    Start with your own file:
      lrexp init data.csv --label outcome > study.yaml
      lrexp run study.yaml
      lrexp report
    """


for command in (run_commands.run, run_commands.compare, run_commands.report, show_command.show):
    cli.add_command(command)
for command in (data_commands.init, data_commands.select, data_commands.predict):
    cli.add_command(command)


def _keep_freed_memory() -> None:
    """glibc would hand each step's temporary arrays back to the system, and then fault their pages in again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        trim_threshold, mmap_threshold, most_arenas = -1, -3, -8
        for option, value in ((trim_threshold, 16 << 20), (mmap_threshold, 5 << 20), (most_arenas, 1)):
            mallopt(option, value)


def main() -> None:
    # lrexp runs its own threads; a pool of BLAS threads would only slow its start.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(2_000_000)  # imports make many objects and no garbage
    _keep_freed_memory()
    try:
        cli(prog_name="lrexp")
    except SystemExit as leaving:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        # A normal exit would wait for threads that are deep in a fit, and then unload numba at length.
        os._exit(int(leaving.code or 0))
