"""A saved pipeline on one CPU thread and on a GPU: its scores, and how fast it annotates and learns.

python -m benchmarks.pipelines.gpu MODEL test.spacy
"""

import argparse
import statistics

import spacy
import torch
from spacy.language import Language
from spacy.training import Example, minibatch_by_words
from thinc.api import use_ops

from benchmarks.decoders.measure import print_table
from benchmarks.training.measure import SENTENCE, accuracy, load, on_gold, read_paragraphs, seconds

SCORES = "tag_acc", "dep_las", "ents_f"
BATCH_WORDS = 600, 5000


def annotating(nlp: Language, texts: list[str], words: int) -> float:
    return words / statistics.median(seconds(lambda: list(nlp.pipe(texts))) for _ in range(3))


def learning(nlp: Language, examples: list[Example], size: int) -> float:
    """Words a second, over about 15,000 words after a first batch."""
    optimizer, annotates = nlp.resume_training(), nlp.config["training"]["annotating_components"]

    def update(batch: list[Example]) -> None:
        nlp.update(batch, sgd=optimizer, drop=0.3, annotates=annotates)
        torch.cuda.synchronize()

    first, *batches = list(minibatch_by_words(examples, size, get_length=len))[: 1 + 15_000 // size]
    update(first)
    return sum(len(each) for batch in batches for each in batch) / seconds(lambda: list(map(update, batches)))


def figures(model: str, data: str, learns: bool) -> dict[str, float]:
    nlp, sentences = load(model, data)
    paragraphs = read_paragraphs(nlp, data)
    scores = accuracy(on_gold(nlp, sentences)[1])
    found = {name: 100 * scores[name] for name in SCORES if scores.get(name)}
    found["Words a second"] = annotating(nlp, [doc.text for doc in paragraphs], sum(map(len, paragraphs)))
    found["One sentence, ms"] = 1000 * statistics.median(seconds(lambda: nlp(SENTENCE)) for _ in range(30))
    for size in BATCH_WORDS if learns else ():
        found[f"Learning, in batches of {size} words"] = learning(nlp, sentences, size)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--learn", action="store_true", help="also time updates on the same data")
    options = parser.parse_args()
    torch.set_num_threads(1)
    with use_ops("numpy"):
        on_cpu = figures(options.model, options.data, options.learn)
    spacy.require_gpu()
    on_gpu = figures(options.model, options.data, options.learn)
    rows = [[name, *(f"{each[name]:,.2f}" for each in (on_cpu, on_gpu))] for name in on_cpu]
    print_table(options.model, ["", "CPU", torch.cuda.get_device_name()], rows)


if __name__ == "__main__":
    main()
