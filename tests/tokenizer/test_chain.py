import itertools
import math
import random

from spacy_dpstruct.tokenizer import chain
from spacy_dpstruct.tokenizer.places import Place


def random_places(rng, count):
    return [Place(at, rng.sample("abcdef", 2), rng.sample("XYZ", 1) if at else []) for at in range(count)]


def score(weights, places, cuts):
    singles = [name for place, cut in zip(places, cuts, strict=True) if cut for name in place.features]
    pairs = [
        name for at, place in enumerate(places) if cuts[at] and cuts[at - 1] for name in place.pair_features
    ]
    return sum(weights.get(name, 0.0) for name in singles + pairs)


def test_the_best_cuts_are_the_best_of_all():
    rng = random.Random(0)
    for _ in range(200):
        weights = {name: rng.gauss(0, 1) for name in "abcdeXYZ"}
        places = random_places(rng, rng.randint(1, 6))
        every = itertools.product([False, True], repeat=len(places))
        best = max(score(weights, places, cuts) for cuts in every)
        assert math.isclose(score(weights, places, chain.best_cuts(weights, places)), best, abs_tol=1e-9)


def test_no_other_weights_have_a_greater_penalised_likelihood():
    rng = random.Random(1)
    stretches = [random_places(rng, rng.randint(1, 4)) for _ in range(30)]
    gold = [[rng.random() < 0.6 for _ in places] for places in stretches]

    def objective(weights):
        total = -chain._PENALTY * sum(weight**2 for weight in weights.values())
        for places, cuts in zip(stretches, gold, strict=True):
            every = itertools.product([False, True], repeat=len(places))
            total += score(weights, places, cuts)
            total -= math.log(sum(math.exp(score(weights, places, each)) for each in every))
        return total

    weights = chain.fit_weights([*itertools.chain(*stretches)], [*itertools.chain(*gold)])
    for name, step in itertools.product("abcdefXYZ", (-0.1, 0.1)):
        assert objective({**weights, name: weights.get(name, 0.0) + step}) < objective(weights)
