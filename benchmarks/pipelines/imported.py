"""Score an imported token classifier beside the checkpoint's own best tag for each word's first piece.

python benchmarks/pipelines/imported.py CHECKPOINT TEST.spacy
"""

import sys
from pathlib import Path
from typing import Any

import torch
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.training.iob_utils import iob_to_biluo, tags_to_entities
from transformers import AutoModelForTokenClassification, AutoTokenizer

from spacy_dpstruct.evaluation.pipelines import read_examples
from spacy_dpstruct.evaluation.scoring import score
from spacy_dpstruct.recipes.checkpoints import import_checkpoint


def by_argmax(tokenizer: Any, model: Any, doc: Doc) -> Doc:
    """A copy with the checkpoint's own IOB tags. As in conlleval, an I that continues nothing starts a span.

    The pipeline's transformer is the checkpoint's, so its states are used again, which halves the time.
    """
    words, computed = [token.text for token in doc], doc._.trf_data
    pieces = tokenizer(words, is_split_into_words=True)
    ids, owners = pieces["input_ids"], pieces.word_ids()
    if computed.wordpieces.input_ids[0, : len(ids)].tolist() == ids:
        logits = model.classifier(torch.tensor(computed.model_output.last_hidden_state[0]))
    else:
        logits = model(torch.tensor([ids])).logits[0]
    tags = [model.config.id2label[int(logits[owners.index(token.i)].argmax())] for token in doc]
    own = Doc(doc.vocab, words, [bool(token.whitespace_) for token in doc])
    own.ents = [
        Span(own, first, last + 1, label) for label, first, last in tags_to_entities(iob_to_biluo(tags))
    ]
    return own


@torch.no_grad()
def main(checkpoint: str, test: str) -> None:
    nlp, tokenizer = import_checkpoint(checkpoint)[0], AutoTokenizer.from_pretrained(checkpoint)
    model = AutoModelForTokenClassification.from_pretrained(checkpoint).eval()
    examples = read_examples(nlp, Path(test), gold_words=True, gold_sentences=True)
    examples.sort(key=lambda example: len(tokenizer.tokenize(example.text)))  # for the least padding
    pairs: dict[str, list[Example]] = {"First-piece argmax": [], "Imported": []}
    for doc, example in zip(nlp.pipe(example.predicted for example in examples), examples, strict=True):
        pairs["First-piece argmax"].append(Example(by_argmax(tokenizer, model, doc), example.reference))
        pairs["Imported"].append(Example(doc, example.reference))
        doc._.trf_data = None
    for name, own in pairs.items():
        scores = score(own, target="ents")
        print(f"{name}:", *(f"{key.upper()} {100 * scores[f'ents_{key}']:.2f}" for key in "prf"))


if __name__ == "__main__":
    main(*sys.argv[1:])
