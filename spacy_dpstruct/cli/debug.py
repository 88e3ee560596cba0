"""`spacy dpstruct debug`."""

import typer
from spacy.training.initialize import init_nlp
from spacy.util import load_config, minibatch, resolve_dot_names
from weasel.util.validation import show_validation_error

from ..progress import progress
from .messages import plain_messages
from .options import Code, ConfigPath, config_overrides, import_code
from .tables import print_table

_CORPORA = ("train", "dev")


def debug(
    context: typer.Context,
    config_path: ConfigPath,
    code: Code = None,
) -> None:
    """Count what a config can and cannot learn from a corpus.

    \b
    Example:
      spacy dpstruct debug configs/all.cfg --paths.train corpus/train.spacy --paths.dev corpus/dev.spacy

    The command takes the overrides of `spacy train`. Use it in the place of `spacy debug data`, which knows
    only the stock components.

    For each component, it counts each label in the training and the dev corpus, which shows the labels that
    only the dev corpus has. It counts sentences with no gold, and those over `max_length`. It counts gold
    that does not fit the tokenizer's tokens, reaches across a sentence boundary, or has whitespace at an
    edge. And it counts crossing arcs, overlapping spans, and spans over `max_width`.

    Most problems get a row only if they occur. For the target `sents`, a "sentence" is a whole Doc.
    """
    from ..annotations.constraints import Note
    from ..evaluation.audit import Audit
    from ..evaluation.pipelines import our_components

    overrides = config_overrides(context.args)
    import_code(code)
    with plain_messages():
        with show_validation_error(config_path, hint_fill=False):
            nlp = init_nlp(load_config(config_path, overrides=overrides))
        if not (pipes := our_components(nlp)):
            raise ValueError(
                f"{config_path} has none of spacy_dpstruct's components. Try `spacy debug data`."
            )
        config = nlp.config.interpolate()
        readers = resolve_dot_names(config, [config["training"][f"{name}_corpus"] for name in _CORPORA])
        audits = {pipe.name: (Audit(), Audit()) for pipe in pipes}
        for side, reader in enumerate(readers):
            for examples in minibatch(progress(reader(nlp), _CORPORA[side], unit=" Docs"), 500):
                for pipe in pipes:
                    audits[pipe.name][side].add(nlp, pipe, examples)
    for name, (train, dev) in audits.items():
        counts = [
            ("words", train.words, dev.words),
            ("sentences", train.sentences, dev.sentences),
            ("words in the longest sentence", train.longest, dev.longest),
            ("sentences with no gold", train.without_gold, dev.without_gold),
            (
                "annotations misaligned with the tokenizer's tokens",
                train.lost_to_tokenizer,
                dev.lost_to_tokenizer,
            ),
            *(
                (note.value, train.notes[note], dev.notes[note])
                for note in Note
                if train.notes[note] or dev.notes[note]
            ),
        ]
        labels = [
            (label, train.labels[label], dev.labels[label])
            for label, _ in (train.labels + dev.labels).most_common()
        ]
        for heading, rows in ((name, counts), (f"labels of {name}", labels)):
            print_table((heading, *_CORPORA), rows)
