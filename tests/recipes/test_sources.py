import hashlib
import re
from dataclasses import replace
from pathlib import Path

import pytest
import typer

from scripts.convert import convert, own_files
from spacy_dpstruct.recipes.conversion import hold_out
from spacy_dpstruct.recipes.corpora import CORPORA
from spacy_dpstruct.recipes.sources import SourceError, locate

DOWNLOADS = Path("downloads")


@pytest.fixture(autouse=True)
def empty_project(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)


def make_folder(name, files):
    Path(name).mkdir()
    for file in files:
        Path(name, file).write_text("word O\n")
    return name


def test_a_public_corpus_comes_from_its_pinned_commit(server, monkeypatch):
    corpus = CORPORA["conll2000"]
    pinned = tuple(replace(r, sha256=hashlib.sha256(r.name.encode()).hexdigest()) for r in corpus.remotes)
    monkeypatch.setitem(CORPORA, "conll2000", replace(corpus, remotes=pinned))
    upstream = "/raw/teropa/nlp/f89bc5a15b516208de1cfe2abe9692b7ed9a43e2/resources/corpora/conll2000"
    server.files = {f"{upstream}/{name}": name.encode() for name in ("train.txt", "test.txt")}
    found, folder = locate("conll2000", None, DOWNLOADS)
    assert folder == Path("downloads/conll2000")
    assert [(folder / name).read_text() for name in found.files] == ["train.txt", "train.txt", "test.txt"]


@pytest.mark.parametrize("name", [name for name, corpus in CORPORA.items() if corpus.remotes])
def test_a_download_has_everything_that_is_converted(name):
    corpus = CORPORA[name]
    assert {remote.name for remote in corpus.remotes} == {*corpus.files, corpus.skeletons} - {None}


def test_a_failed_download_suggests_a_folder():
    with pytest.raises(SourceError, match=r"(?s)404.*Give --source.*wnut17train\.conll"):
        locate("wnut17", None, DOWNLOADS)


def test_a_folder_replaces_the_download_and_other_content_gets_a_warning(server):
    folder = make_folder("mine", CORPORA["wnut17"].files)
    with pytest.warns(UserWarning) as caught:
        assert locate("wnut17", Path(folder), DOWNLOADS) == (CORPORA["wnut17"], Path(folder))
    assert "emerging.dev.conll differs from the pinned release" in str(caught[1].message)
    assert server.requests == []


def test_own_files_get_the_config_of_their_format(capsys):
    corpus = own_files(train="mine/a", dev="mine/b", test="", format="brackets")
    assert [Path(name) for name in corpus.files] == [Path("mine/a"), Path("mine/b"), Path("mine/b")]
    assert (corpus.config, corpus.lang) == ("constituents", None)
    assert "those of the dev set" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"corpus": "web"}, "Unknown corpus 'web'.*ud-english-ewt"),
        ({"corpus": "conll2003"}, "no download.*eng.train, eng.testa, eng.testb"),
        ({"corpus": "conll2003", "folder": "nowhere"}, "Cannot find nowhere.eng.train"),
        ({"corpus": "wnut17", "train": "a"}, "not both"),
        ({"train": "a", "format": "conllu"}, "set `train`, `dev` and `format`"),
        ({"train": "a", "dev": "b", "format": "xml"}, "Unknown format 'xml'"),
        ({"train": "a", "dev": "b", "format": "conllu"}, "Cannot find a, b"),
    ],
)
def test_wrong_variables_are_explained(variables, message, capsys):
    with pytest.raises((SourceError, typer.Exit)) as caught:
        convert(**variables)
    assert re.search(message, f"{caught.value}{capsys.readouterr().err}")


def test_the_last_sentences_are_held_out(tmp_path):
    path = tmp_path / "all.txt"
    path.write_bytes(b"a O\r\nb O\r\n\r\nc O\n \n\nd O\n\ne O\nf O\n\n")
    train, dev = hold_out(path, 2, tmp_path)
    assert train.read_text() == "a O\nb O\n\nc O\n"
    assert dev.read_text() == "d O\n\ne O\nf O\n"
    with pytest.raises(SourceError, match="has 4 sentences"):
        hold_out(path, 4, tmp_path)
