"""What the command says besides its results: notes, warnings and failures, as plain lines."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import typer

from cestgm_bayes.errors import InputError

FAILED, INTERRUPTED, CLOSED_PIPE = 1, 130, 141


def say(text: str) -> None:
    with suppress(BrokenPipeError):  # a reader that has left must not cost the fit
        print(text, file=sys.stderr, flush=True)


def stop(text: str, status: int) -> NoReturn:
    say(text)
    raise typer.Exit(status)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"Warning: {message}")


@contextmanager
def plain_messages() -> Iterator[None]:
    """Only a fault in the program itself still shows a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
        sys.stdout.flush()
    except InputError as error:
        stop(f"Error: {error}", FAILED)
    except KeyboardInterrupt:
        stop("Interrupted.", INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails again on exit
        stop("Error: standard output was closed before everything was printed.", CLOSED_PIPE)
    except MemoryError:
        stop("Error: out of memory. Use fewer series, rows, lags or draws.", FAILED)
    except OSError as error:
        stop(f"Error: {error}", FAILED)
