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
            metavar="SOURCE...",
            help="Two or more corpora, with the finest tokens first. They are read as `adapt` reads its "
            "corpus, except that predictions which nobody has reviewed count too.",
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The `.spacy` file to write.")],
) -> None:
    """Make one corpus of entities from several noisy ones.

    \b
    Example:
      spacy dpstruct combine ruler.spacy answers.jsonl predicted.spacy --output combined.spacy

    The sources label the same texts, and the command learns how far to trust each. The result has the
    likeliest entities with their confidences, and marginals for `adapt` or `spacy train` to learn from.

    Texts match if they differ only in whitespace. A text that matches nothing is tried sentence by sentence,
    and is otherwise kept and counted. It is an error if no text matches. A text gets the tokens and sentences
    of the first source that has it, and entities that do not fit those tokens are counted. A source covers
    the types that occur in it, and a text says nothing about a type that none of its sources covers.

    The model is an HMM over the true BILUO tags, with a confusion matrix for each source, fitted by three
    rounds of EM (Lison et al. 2020; Simpson and Gurevych 2019). Sources that mostly agree with each other
    count for less, and the types that a word has elsewhere count as evidence.

    The printed precision and recall are over words, and are estimated without gold. They run high, because an
    error that most sources share looks right.
    """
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
