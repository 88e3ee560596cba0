"""The `spacy dpstruct` commands.

spaCy imports this package for every command it runs, so each command imports what it needs when called.
"""

import typer
from spacy.cli import app as spacy_app

from .adapt import adapt
from .annotate import annotate
from .calibrate import calibrate
from .combine import combine
from .compact import compact
from .compile import compile_kernels
from .convert import convert
from .debug import debug
from .evaluate import evaluate
from .export import export
from .features import select_templates, weights
from .rank import rank
from .recipes import config, corpus, import_
from .show import show

app = typer.Typer(name="dpstruct", no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def describe() -> None:
    """Commands for spacy_dpstruct's corpora and components."""


app.command()(show)
app.command()(convert)
app.command()(export)
_WITH_OVERRIDES = {"allow_extra_args": True, "ignore_unknown_options": True}
app.command(context_settings=_WITH_OVERRIDES)(debug)
app.command()(adapt)
app.command()(combine)
app.command()(evaluate)
app.command()(calibrate)
app.command()(compact)
app.command()(annotate)
app.command()(rank)
app.command("compile")(compile_kernels)
app.command()(weights)
app.command(context_settings=_WITH_OVERRIDES)(select_templates)
app.command(context_settings=_WITH_OVERRIDES)(config)
app.command()(corpus)
app.command("import")(import_)
spacy_app.add_typer(app)
