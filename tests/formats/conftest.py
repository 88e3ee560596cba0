import pytest
import spacy
from spacy.tokens import DocBin

from spacy_dpstruct.formats import CorpusError, read_corpus


@pytest.fixture(scope="session")
def nlp():
    return spacy.blank("en")


@pytest.fixture
def read(tmp_path, nlp):
    """Reads text or bytes as a corpus file, and gives the Docs as they come out of a .spacy file."""

    def read(content, format, **options):
        path = tmp_path / "corpus.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        saved = DocBin(store_user_data=True, docs=read_corpus(path, format, nlp, **options))
        return list(saved.get_docs(nlp.vocab))

    return read


@pytest.fixture
def refuse(read):
    def refuse(content, format, line, cause, **options):
        with pytest.raises(CorpusError) as caught:
            read(content, format, **options)
        assert f"corpus.txt, line {line}: " in str(caught.value)
        assert cause in str(caught.value)

    return refuse
