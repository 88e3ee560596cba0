"""Tables of figures on standard output."""

from collections.abc import Sequence
from typing import Any

import typer
import wasabi


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """A column of names, then columns of figures. A table without rows is left out."""
    if rows:
        aligns: Any = ["l", *"r" * (len(header) - 1)]
        typer.echo(wasabi.table(rows, header=header, aligns=aligns, divider=True, max_col=100), nl=False)
