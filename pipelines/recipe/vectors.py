"""Static vectors for the student to train with, and folding them into its feature table afterwards.

They have only lower-case keys, so a vector is a function of the student's feature for the word. Its
projection can then be added to that feature's row, and the finished pipeline needs no vectors.
"""

import argparse
import math
from pathlib import Path

import numpy
import spacy
import torch
from spacy.language import Language
from spacy.lookups import load_lookups
from spacy.vectors import Vectors

from spacy_dpstruct.models.features.spelling import spelling
from spacy_dpstruct.models.shim import shim_of

WORDS = 120_000
LENGTH = 6.0


def lower_case_vectors(source: Language) -> Language:
    """Return the most frequent words. Each has a mean of its spellings' vectors, by their frequency."""
    table, rows = source.vocab.vectors, {}
    # The vectors' own order says nothing of frequency.
    frequencies = load_lookups("en", ["lexeme_prob"]).get_table("lexeme_prob")
    data = numpy.zeros((WORDS, table.shape[1]), dtype=numpy.float32)
    for key, row in sorted(table.key2row.items(), key=lambda item: -frequencies.get(item[0], -99.0)):
        word = source.vocab.strings[key].lower()
        is_whole = spelling(word)[0][1:] == word  # it has no digits, and is not cut short
        if is_whole and "@" not in word[1:] and (word in rows or len(rows) < WORDS):
            weight = math.exp(frequencies.get(key, -25.0) / 2) / (numpy.linalg.norm(table.data[row]) + 1e-9)
            data[rows.setdefault(word, len(rows))] += 1e6 * weight * table.data[row]
    data /= numpy.linalg.norm(data, axis=1, keepdims=True) + 1e-9
    data -= data.mean(0)
    nlp = spacy.blank("en")
    keys = [nlp.vocab.strings.add(word) for word in rows]
    nlp.vocab.vectors = Vectors(strings=nlp.vocab.strings, data=data * LENGTH, keys=keys)
    return nlp


@torch.no_grad()
def fold_vectors(nlp: Language) -> None:
    """Leave the encoder's output as it is, and the encoder without need of the vectors."""
    shim, vectors = shim_of(nlp.get_pipe("tok2vec").model.get_ref("embed")), nlp.vocab.vectors
    table, trained = shim.module.table, len(shim.module.table.rows)
    features = [spelling(nlp.vocab.strings[key])[0] for key in vectors.key2row]
    rows = torch.from_numpy(table.look_up(features, grow=True))
    table.vectors[rows] += shim.module.static(torch.from_numpy(vectors.data[list(vectors.key2row.values())]))
    # Compaction rounds a row by how much it was used. A word never seen counts as much as a rare one.
    table.squares[rows] = table.squares[rows].clamp(min=table.squares[rows[rows < trained]].quantile(0.4))
    shim.module.static, shim.cfg["static_width"] = None, 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the vectors as a pipeline, for --paths.vectors.")
    parser.add_argument("output", type=Path)
    everything = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer", "ner"]
    lower_case_vectors(spacy.load("en_core_web_lg", exclude=everything)).to_disk(parser.parse_args().output)
