"""spaCy's trainable lemmatizer, for pipelines whose words may have other forms than their characters."""

from collections.abc import Callable, Iterable
from typing import Any

from spacy.attrs import LEMMA, ORTH
from spacy.language import Language
from spacy.pipeline.edit_tree_lemmatizer import DEFAULT_EDIT_TREE_LEMMATIZER_MODEL, EditTreeLemmatizer
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Model

from ..multiwords import form_keys


@Language.factory(
    "form_lemmatizer",
    assigns=["token.lemma"],
    default_config={
        "model": DEFAULT_EDIT_TREE_LEMMATIZER_MODEL,
        "min_tree_freq": 3,
        "top_k": 1,
        "overwrite": False,
        "scorer": {"@scorers": "spacy.lemmatizer_scorer.v1"},
    },
    default_score_weights={"lemma_acc": 1.0},
)
def make_form_lemmatizer(
    nlp: Language,
    name: str,
    model: Model,
    min_tree_freq: int,
    top_k: int,
    overwrite: bool,
    scorer: Callable | None,
) -> "FormLemmatizer":
    """Make spaCy's `trainable_lemmatizer` for a pipeline that has multiword tokens.

    It edits the words' forms, and not their characters: "de" and "le", where spaCy's would edit the "d" and
    "u" of French "du".

    Args:
        model: The model that chooses an edit tree for each word, as in spaCy.
        min_tree_freq: How often an edit tree must occur in the training data to be used.
        top_k: How many of the likeliest edit trees are tried on a word.
        overwrite: Replace the lemmas that a Doc already has.
        scorer: The function that scores the lemmas, as in spaCy.

    Examples:
        ```ini
        [components.lemmatizer]
        factory = "form_lemmatizer"
        min_tree_freq = 2
        ```
    """
    options: Any = {"min_tree_freq": min_tree_freq, "top_k": top_k, "overwrite": overwrite, "scorer": scorer}
    return FormLemmatizer(nlp.vocab, model, name, **options)


class FormLemmatizer(EditTreeLemmatizer):
    """An `EditTreeLemmatizer` that edits "de" and "le", where spaCy's would edit the "d" and "u" of "du"."""

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: dict | None = None,
    ) -> None:
        super().initialize(lambda: map(_example_in_forms, get_examples()), nlp=nlp, labels=labels)

    def get_loss(self, examples: Iterable[Example], scores: Any) -> Any:
        return super().get_loss(list(map(_example_in_forms, examples)), scores)

    def predict(self, docs: Iterable[Doc]) -> Any:
        return super().predict(list(map(_in_forms, docs)))

    def set_annotations(self, docs: Iterable[Doc], batch_tree_ids: Any) -> None:
        docs = list(docs)
        super().set_annotations(copies := list(map(_in_forms, docs)), batch_tree_ids)
        for doc, copy in zip(docs, copies, strict=True):
            if copy is not doc:
                doc.from_array([LEMMA], copy.to_array(LEMMA))  # type: ignore[arg-type]


def _in_forms(doc: Doc) -> Doc:
    """Return a Doc whose tokens are the forms, with the same lemmas and the same encoder's output."""
    forms = form_keys(doc)
    if (forms == doc.to_array(ORTH)).all():
        return doc
    copy = Doc(doc.vocab, [doc.vocab.strings[key] for key in forms.tolist()], user_data=doc.user_data)
    copy.tensor = doc.tensor
    return copy.from_array([LEMMA], doc.to_array(LEMMA))  # type: ignore[arg-type]


def _example_in_forms(example: Example) -> Example:
    predicted, reference = _in_forms(example.predicted), _in_forms(example.reference)
    # Where the tokenizer has missed a multiword token, the forms no longer spell the same text.
    is_same_text = "".join(predicted.text.split()) == "".join(reference.text.split())
    return Example(predicted, reference) if is_same_text else example
