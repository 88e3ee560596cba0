"""What training examples teach: gold as constraints on the predicted words, and a teacher's marginals."""

from typing import NamedTuple

import numpy
from spacy.training import Example

from ..annotations.alignment import Alignment
from ..annotations.confidences import corrected_words
from ..annotations.constraints import Note
from ..annotations.labelled_types import unlabelled_types
from ..annotations.marginals import SoftLabels, read_marginals, taught_words
from ..annotations.parts import count_within, make_parts
from ..annotations.targets.spans import read_group
from ..annotations.words import Words
from ..models.rows import Bools, Ints
from ..span_groups import INCORRECT_KEY
from ..tasks.chunks import ChunkedDocs, Chunks
from ..tasks.distillation import Distillation
from ..tasks.task import AnyTask

_NO_CHUNKS = numpy.zeros(0, dtype=numpy.int64)


class Gold(NamedTuple):
    """The training signal of some examples."""

    chunked: ChunkedDocs
    annotated: Ints  # the chunks that have any gold
    taught: Ints = _NO_CHUNKS  # the chunks that have marginals, which outrank their gold
    soft_labels: SoftLabels | None = None


def read_gold(task: AnyTask, examples: list[Example], component: str) -> Gold:
    """Read the references' gold and marginals, and align them with the words of the predicted Docs."""
    words = Words([example.predicted for example in examples])
    reference = Words([example.reference for example in examples])
    gold = task.target.read(reference)
    key = task.settings.incorrect_spans_key
    if key := INCORRECT_KEY if key is None and task.target.name in ("ents", "spans") else key:
        gold.wrong = read_group(reference, key, gold.notes)
    marginals, others = read_marginals(reference, task.target.layer, task.marginals_kind)
    gold.notes[Note.OTHER_STRUCTURE] += others
    if marginals is not None:
        # Where someone has corrected the teacher, the plain annotations are learnt and not its marginals.
        taught = taught_words(marginals, len(reference)) & ~corrected_words(task.target, reference, gold)
        taught[gold.wrong["first"]] = False
    alignment = Alignment(words, reference)
    chunks = Chunks(alignment.project_starts(task.sentence_starts(reference, gold)), task.settings.max_length)
    gold = alignment.project(gold, spans=task.target.spans)
    gold.notes[Note.TOO_LONG] += len(chunks.cut_sentences)
    gold.wrong = gold.wrong[~chunks.crossed_by(gold.wrong["first"], gold.wrong["second"])]
    annotated = chunks.constrained_by(gold) if len(task.labels) else _NO_CHUNKS
    if task.settings.entity_rate is not None:
        gold.complete[:] = False
    task.drop_unrepresentable(gold, chunks, is_gold=True)
    if (
        task.target.name == "ents"
        and (flags := unlabelled_types(reference.docs, task.labels.names)) is not None
    ):
        gold.unlabelled = flags.repeat(numpy.diff(words.offsets), 0)
    chunked = ChunkedDocs(words, chunks, gold, make_parts())

    if marginals is None:
        return Gold(chunked, annotated)
    if missing := sorted(labels_taught(task, marginals.soft_labels).difference(task.labels.names)):
        raise ValueError(
            f"The teacher's marginals have labels that {component!r} lacks: {', '.join(missing[:10])}"
            f"{', ...' * (len(missing) > 10)}. Initialise it on the taught corpus, without a list of labels, "
            "or add them with add_label."
        )
    return Gold(chunked, annotated, *_project(marginals.soft_labels, taught, alignment, chunks))


def labels_taught(task: AnyTask, soft: SoftLabels) -> set[str]:
    """Return the labels that a component needs in order to learn from these soft labels."""
    assert isinstance(task, Distillation)
    names = (task.labels.vocab.strings[key] for key in set(soft["label"].tolist()))
    return set(filter(None, map(task.label_of, names)))


def _project(
    soft: SoftLabels, taught: Bools, alignment: Alignment, chunks: Chunks
) -> tuple[Ints, SoftLabels]:
    """Return the chunks whose soft labels all fit the predicted words, and the labels over those words."""
    if not alignment.same:
        taught[soft["first"][~(alignment.is_whole(soft["first"]) & alignment.is_whole(soft["last"]))]] = False
        soft["first"], soft["last"] = (
            alignment.containing(soft["first"]),
            alignment.containing(soft["last"]),
        )
    whole = count_within(~taught, *alignment.under(chunks.starts, chunks.ends)) == 0
    ends = chunks.of_word[numpy.stack([soft["first"], soft["last"]])]
    whole[ends[:, ends[0] != ends[1]]] = False
    return whole.nonzero()[0], soft
