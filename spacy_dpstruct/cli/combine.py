"""`spacy dpstruct combine`."""

from pathlib import Path
from typing import Annotated

import spacy
import typer
from spacy.tokens import DocBin
from typer import Argument, Option

from ..files import check_output, replacing
from .messages import plain_messages
from .tables import print_table


def combine(
    sources: Annotated[
        list[Path],
        Argument(
            metavar="SOURCE...", help="Corpora: .spacy files, or any that convert reads without options."
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The .spacy file to write.")],
) -> None:
    """Combine noisy corpora of entities over the same texts, learning how far each can be trusted."""
    from ..training import combining
    from ..training.inputs import read_labelled

    with plain_messages():
        if output.suffix != ".spacy" or output.is_dir():
            raise ValueError(f"--output must be a file whose name ends in .spacy, not {output}")
        if len(sources) < 2:
            raise ValueError("Give at least two sources.")
        check_output(output, *sources)
        nlp = spacy.blank("en")
        corpora = [read_labelled(nlp, source, keep_predicted=True) for source in sources]
        for source, corpus in zip(sources, corpora, strict=True):
            if not any(doc.ents for doc in corpus):
                raise ValueError(f"{source} has no entities in doc.ents.")
        docs, verdicts = combining.combine(corpora)
        with replacing(output) as draft:
            draft.write_bytes(DocBin(store_user_data=True, docs=docs).to_bytes())
    named = list(zip(map(str, sources), verdicts, strict=True))
    print_table(
        ("source", "texts", "matching no other source", "entities that fit no tokens"),
        [(name, *(f"{count:,}" for count in verdict[:3])) for name, verdict in named],
    )
    print_table(
        ("source", "type", "estimated precision", "estimated recall"),
        [(name, label, f"{p:.2f}", f"{r:.2f}") for name, verdict in named for label, p, r in verdict.trust],
    )
    typer.echo(f"\nWrote {len(docs):,} Docs with {sum(len(doc.ents) for doc in docs):,} entities to {output}")
