"""The entry point. Commands import their heavy parts lazily, so `--help` is instant."""

import gc
import io
import os
import re
import sys
import traceback
from contextlib import suppress
from typing import Annotated

import typer

from jldvideo.cli.catalog import catalog
from jldvideo.cli.evaluate import evaluate
from jldvideo.cli.fit import fit
from jldvideo.cli.ladder import ladder
from jldvideo.cli.score import score
from jldvideo.cli.search import search
from jldvideo.cli.terminal import say, warn
from jldvideo.errors import JldError, MachineError
from jldvideo.urls import redacted
from jldvideo.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich" if sys.stdout.isatty() else None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (score, search, ladder, catalog, evaluate, fit):
    app.command(no_args_is_help=True)(command)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"jldvideo {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """How different an encode looks from its source. Lower is better; 0 is identical."""


def _explain(error: Exception) -> int:
    """Says what went wrong, and returns the exit status: never 1, which is a failed gate."""
    if os.environ.get("JLDVIDEO_DEBUG"):
        traceback.print_exception(error)
    if isinstance(error, JldError) or (isinstance(error, OSError) and error.filename):
        warn(f"jldvideo: {redacted(str(error))}")
        return 3 if isinstance(error, MachineError) else 2
    cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"
    if isinstance(error, MemoryError) or re.search("out of memory|allocate|start new thread|map segment", cause):
        warn(f"jldvideo: out of memory ({cause}). Try fewer --threads, or fewer encodes at once")
    else:
        warn(f"jldvideo: an internal fault ({redacted(cause)}). Run it again with JLDVIDEO_DEBUG=1 to see more")
    return 3


def run(arguments: list[str] | None = None) -> int:
    """The exit status of a command."""
    try:
        app(arguments)
    except SystemExit as request:
        return int(request.code or 0)
    except Exception as error:
        return _explain(error)
    return 0


def main() -> None:
    # Decoder threads need the interpreter for moments at a time, and must not queue behind torch's import.
    sys.setswitchinterval(0.0002)
    gc.set_threshold(200_000, 100, 100)
    # Our own threads already fill the cores, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("SVT_LOG", "0")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack the letters of a file's name.
    status = run()
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    # Tearing torch down takes a fifth of a second, and after Ctrl-C a reader may be stuck on a pipe.
    os._exit(status)
