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
    """Prepare corpora, and check, run and improve pipelines.

    The commands need only the installed package, and no clone of the repository.

    Every command follows one rule for its output. It refuses an output that is one of its inputs or holds
    one, and it deletes no file that it would not have written. An earlier output is replaced only when the
    new one is complete. A pipeline is saved beside whatever else its folder holds, and never over a pipeline
    with other components. Only `calibrate` without `--output` changes its input.
    """


_WITH_OVERRIDES = {"allow_extra_args": True, "ignore_unknown_options": True}

# The help lists the commands in this order. docs/commands.md is made from their help: run `make commands`.
app.command()(show)
app.command()(corpus)
app.command()(convert)
app.command()(export)
app.command(context_settings=_WITH_OVERRIDES)(config)
app.command(context_settings=_WITH_OVERRIDES)(debug)
app.command()(evaluate)
app.command()(calibrate)
app.command()(compact)
app.command()(adapt)
app.command()(combine)
app.command()(rank)
app.command()(annotate)
app.command("import")(import_)
app.command("compile")(compile_kernels)
app.command()(weights)
app.command(context_settings=_WITH_OVERRIDES)(select_templates)
spacy_app.add_typer(app)
