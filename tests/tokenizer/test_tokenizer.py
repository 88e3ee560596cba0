import pickle
import random

import pytest
import spacy
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.vocab import Vocab

from spacy_dpstruct.formats import format_corpus
from spacy_dpstruct.multiwords import form_keys, is_word

from .conftest import CONFIG


def forms(doc):
    return [
        doc.vocab.strings[key]
        for key, token in zip(form_keys(doc).tolist(), doc, strict=True)
        if is_word(token)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Vamos do porto, sr. Reis.", "Vamos|de|o|porto|,|sr.|Reis|."),
        ("Do guarda-chuva", "De|o|guarda-chuva"),
        ("DO RIO", "DE|O|RIO"),
        ("Ele levanta-se.", "Ele|levanta|se|."),
        ("vamos à\nfeira", "vamos|a|a|feira"),
        ("Reis mora nos montes.", "Reis|mora|em|os|montes|."),
        ("Ela nos chama.", "Ela|nos|chama|."),
        ("Tem 45 000 casas e 2,7 metros.", "Tem|45 000|casas|e|2,7|metros|."),
        ("rio👩🏽‍🚀🇵🇹🇧🇷 北京 नमस्ते", "rio|👩🏽‍🚀|🇵🇹|🇧🇷|北京|नमस्ते"),
    ],
)
def test_it_finds_tokens_and_words_that_it_has_not_seen(nlp, text, expected):
    doc = nlp(text)
    assert doc.text == text
    assert forms(doc) == expected.split("|")


def test_a_words_norm_is_its_form(nlp):
    assert [(token.text, token.norm_) for token in nlp("do rio")] == [("d", "de"), ("o", "o"), ("rio", "rio")]


def test_a_token_with_no_character_to_spare_stays_whole(nlp):
    assert forms(nlp("à")) == ["à"]


def test_the_text_is_always_the_input(nlp):
    rng = random.Random(0)
    pieces = [
        *" \n\t\u00a0\u200d\u0301.-,'İß0😀北",
        "  ",
        "\r\n",
        "do",
        "à",
        "-se",
        "nos",
        "12",
        "000",
        "rio",
    ]
    for _ in range(500):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 12)))
        assert nlp(text).text == text


@pytest.mark.parametrize("unit", ["a", "a-", "1 ", ".", "😀", "a@"])
def test_a_huge_token_is_read(nlp, unit):
    text = unit * (5_000 // len(unit))
    assert nlp(text).text == text


def test_it_is_saved_pickled_and_sent_to_workers(nlp, tmp_path):
    text, expected = "Do rio, vamos à praia.", ["De", "o", "rio", ",", "vamos", "a", "a", "praia", "."]
    nlp.to_disk(tmp_path)
    copies = spacy.load(tmp_path), spacy.blank("pt", config=CONFIG).from_bytes(nlp.to_bytes())
    for each in (*copies, pickle.loads(pickle.dumps(nlp))):
        assert forms(each(text)) == expected
    results = list(nlp.pipe([(text, 1), ("", 2)], as_tuples=True, n_process=2))
    assert [(forms(doc), context) for doc, context in results] == [(expected, 1), ([], 2)]


@pytest.mark.parametrize("content", [b"", b"\x93\x01", spacy.blank("xx").tokenizer.to_bytes()])
def test_a_damaged_file_is_named(nlp, tmp_path, content):
    nlp.to_disk(tmp_path)
    (tmp_path / "tokenizer").write_bytes(content)
    with pytest.raises(ValueError, match=r"Cannot load .*tokenizer\. The saved tokenizer is damaged"):
        spacy.load(tmp_path)


def test_a_doc_of_the_users_keeps_its_words(nlp):
    assert forms(nlp(Doc(nlp.vocab, ["do", "rio."]))) == ["do", "rio."]


def test_forms_survive_joining_cutting_and_a_bare_vocab(nlp):
    joined = Doc.from_docs([nlp("O rio"), nlp("Do vale à praia")])
    saved = DocBin(docs=[joined[2:].as_doc(copy_user_data=True)], store_user_data=True).to_bytes()
    assert forms(next(DocBin().from_bytes(saved).get_docs(Vocab()))) == ["De", "o", "vale", "a", "a", "praia"]


def test_export_writes_the_ranges(nlp):
    rows = [line.split("\t") for line in format_corpus([nlp("Ele cala-se, à porta")], "conllu").splitlines()]
    assert ["# text = Ele cala-se, à porta"] in rows
    assert [(row[0], row[1], row[9]) for row in rows if len(row) > 1] == [
        ("1", "Ele", "_"),
        ("2-3", "cala-se", "SpaceAfter=No"),
        ("2", "cala", "_"),
        ("3", "se", "_"),
        ("4", ",", "_"),
        ("5-6", "à", "_"),
        ("5", "a", "_"),
        ("6", "a", "_"),
        ("7", "porta", "_"),
    ]


def test_without_spaces_to_learn_from_it_follows_spacys_rules(tmp_path):
    nlp = spacy.blank("en", config=CONFIG)
    doc = Doc(nlp.vocab, ["Owls", "hunt"])
    with pytest.warns(UserWarning, match="does not say where its spaces are"):
        nlp.initialize(lambda: [Example(doc, doc)])
    nlp.to_disk(tmp_path)
    assert forms(spacy.load(tmp_path)("Owls don't.")) == ["Owls", "do", "n't", "."]


def test_a_script_without_spaces_is_learnt_and_no_address_is_kept():
    nlp = spacy.blank("xx", config=CONFIG)
    chinese = [
        Doc(nlp.vocab, words.split(), [False] * 3) for words in ("我们 喜欢 茶", "他们 喜欢 书", "我们 看 书")
    ]
    mail = Doc(nlp.vocab, ["<", "quentin.zorn@example.org", ">"], [False] * 3)
    nlp.initialize(lambda: [Example(doc, doc) for doc in [*chinese, mail] * 3])
    assert forms(nlp("他们看茶")) == ["他们", "看", "茶"]
    assert forms(nlp("<ana.reis@example.com>")) == ["<", "ana.reis@example.com", ">"]
    assert b"zorn" not in nlp.tokenizer.to_bytes()
