"""All four components on one tiny random BERT."""

import string

import pytest
import spacy
from spacy.tokens import Doc

from .support import FACTORIES, annotations, assert_valid, examples_of, gold, train

transformers = pytest.importorskip("transformers")
pytest.importorskip("spacy_transformers")


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    spacy.util.fix_random_seed(0)
    folder = tmp_path_factory.mktemp("bert")
    letters = string.ascii_lowercase + "."
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    transformers.BertTokenizer(
        {piece: i for i, piece in enumerate(pieces)}, model_max_length=512
    ).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder)
    nlp = spacy.blank("en")
    nlp.add_pipe("transformer", config={"model": {"name": str(folder)}})
    listener = {
        "@architectures": "spacy-transformers.TransformerListener.v1",
        "pooling": {"@layers": "reduce_mean.v1"},
    }
    for factory in FACTORIES:
        nlp.add_pipe(factory, config={"model": {"tok2vec": listener}})
    examples = examples_of(gold(nlp.vocab))
    nlp.initialize(lambda: examples)
    train(nlp, [*examples_of(Doc(nlp.vocab)), *examples], steps=60, rate=0.005)
    return nlp, examples


def test_learns_and_reloads(bert, tmp_path):
    nlp, examples = bert
    scores = nlp.evaluate(examples)
    assert [scores[key] for key in ("tag_acc", "ents_f", "dep_las", "constituents_f")] == [1.0] * 4
    nlp.to_disk(tmp_path)
    assert annotations(spacy.load(tmp_path)(examples[0].text)) == annotations(nlp(examples[0].text))


@pytest.mark.filterwarnings("error::UserWarning")
def test_tokens_without_word_pieces_get_one_prediction_each(bert):
    nlp, _ = bert
    for doc in nlp.pipe([Doc(nlp.vocab, ["go", "\u200b", "home"]), "", "go\n\nhome"]):
        assert_valid(doc)
    assert [len(doc) for doc in nlp.pipe(["", ""])] == [0, 0]


def test_words_past_the_last_word_piece_are_never_silently_zero(bert):
    nlp, _ = bert
    with pytest.warns(UserWarning, match="zero vectors for .* words, such as 'extraordinary'"):
        assert_valid(nlp("extraordinary " * 60))
