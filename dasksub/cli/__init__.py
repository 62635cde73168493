"""The command line: each command imports the stack only when it runs."""

import atexit
import gc
import io
import signal
import sys
from importlib import import_module
from typing import Any

import click

from dasksub import __version__
from dasksub.errors import ClusterError, InputError
from dasksub.phrases import printable_lines

_OWN_MODULE = ["demo", "init", "data", "methods", "plan", "run"]
_READ_RESULTS = ["show", "compare", "plot", "report", "export"]
_USE_RESULTS = ["predict", "merge", "forget"]  # each in a module of its own too
FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130


class _LazyGroup(click.Group):
    """Imports a command when it is asked for, and turns errors into messages and exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _OWN_MODULE + _READ_RESULTS + _USE_RESULTS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _READ_RESULTS:
            return getattr(import_module("dasksub.cli.results"), cmd_name)
        is_known = cmd_name in self.list_commands(ctx)
        return import_module(f"dasksub.cli.{cmd_name}").command if is_known else None

    def invoke(self, ctx: click.Context) -> Any:
        _write_utf8()
        # At the default, collections take a fifth of a short command's time, its exit included.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # A batch system announces the wall time with SIGTERM; it must save as Ctrl-C does.
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager closes
        except (InputError, OSError, ClusterError) as error:
            click.echo(f"Error: {printable_lines(str(error))}", err=True)
            ctx.exit(FAILED if isinstance(error, ClusterError) else BAD_INPUT)
        except KeyboardInterrupt as interrupt:
            click.echo(f"Interrupted. {interrupt}".strip(), err=True)
            ctx.exit(INTERRUPTED)
        finally:
            signal.signal(signal.SIGTERM, before)


def _write_utf8() -> None:
    """Files and pipes get UTF-8. Windows would give them cp1252, which has no Greek label."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dasksub")
def main() -> None:
    """Evaluate robust subspace methods in batches, on a laptop or a cluster."""
