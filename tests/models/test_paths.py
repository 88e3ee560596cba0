"""The features of the dependency path from each word to a predicate."""

import random

import numpy
import pytest

from spacy_dpstruct.models.features.paths import path_features


def ancestors(heads, word):
    return [word] if heads[word] == word else [word, *ancestors(heads, heads[word])]


def random_forest(rng, size):
    order, heads = rng.sample(range(size), size), list(range(size))
    for rank, word in enumerate(order[1:], 1):
        heads[word] = rng.choice(order[:rank]) if rng.random() < 0.9 else word
    return heads


@pytest.mark.parametrize("seed", range(20))
def test_each_word_gets_the_highest_of_its_ancestors_that_is_not_the_predicates(seed):
    rng, heads, predicates, lengths = random.Random(seed), [], [], []
    for _ in range(3):
        lengths.append(rng.randint(1, 12))
        predicates.append(len(heads) + rng.randrange(lengths[-1]))
        heads += [len(heads) + head for head in random_forest(rng, lengths[-1])]
    relations = numpy.array([f"r{word}" for word in range(len(heads))], dtype=object)
    tops, features = path_features(
        numpy.array(heads), relations, numpy.array(predicates), numpy.array(lengths)
    )
    for word, predicate in enumerate(numpy.repeat(predicates, lengths)):
        spine, own = ancestors(heads, predicate), ancestors(heads, word)
        top = [word, *(each for each in own if each not in spine)][-1]
        level = min((min(spine.index(each), 3) for each in own if each in spine), default=-1)
        side = 1 + numpy.sign(top - predicate)
        assert tops[word] == top
        assert features[0][word] == f"phrase={1 + level}{'^' if word in spine else relations[top]}{side}"
