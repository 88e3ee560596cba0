"""Errors and warnings as plain lines on standard error."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def plain_messages() -> Iterator[None]:
    """Prints warnings as lines, and ends the command without a traceback on a ValueError or OSError."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
        try:
            yield
        except BrokenPipeError:
            raise  # as under `| head`, which typer ends quietly
        except (ValueError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from None
