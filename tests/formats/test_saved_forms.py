"""Files as editors and operating systems save them give the same Docs as clean ones."""

import pytest

from spacy_dpstruct.formats import CorpusError, read_corpus, stream_docs

from .samples import CLEAN, COLUMNS, describe

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "mark left by cat": lambda text: text.replace("\n\n", "\n\n\ufeff"),
    "spaces": lambda text: text.replace("\t", "   "),
    "runs of tabs": lambda text: text.replace("\t", "\t\t"),
    "blanks on separator lines": lambda text: text.replace("\n\n", "\n \t\n"),
    "runs of empty lines": lambda text: "\n\n" + text.replace("\n\n", "\n\n\n\n") + "\n\n",
    "no final newline": str.rstrip,
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
}


@pytest.mark.parametrize(
    ("format", "form"),
    [(format, form) for format, text in CLEAN.items() for form in FORMS if FORMS[form](text) != text],
)
def test_form_changes_nothing(read, format, form):
    assert describe(read(FORMS[form](CLEAN[format]), format)) == describe(read(CLEAN[format], format))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("format", CLEAN)
def test_other_encodings_must_be_named(read, format, encoding):
    content = CLEAN[format].encode(encoding)
    assert describe(read(content, format, encoding=encoding)) == describe(read(CLEAN[format], format))
    with pytest.raises(CorpusError, match=r"line \d+: .*--encoding"):
        read(content, format)


def test_undecodable_byte_is_placed(refuse):
    refuse(b"\xef\xbb\xbfa O\nb O\n\xe9 O\n", "columns", 3, "0xe9")
    refuse(b"a O\n" * 5000 + b"\xe9 O\n", "columns", 5001, "0xe9")  # past the decoder's first buffer


@pytest.mark.parametrize("format", CLEAN)
def test_empty_file_is_refused(read, format):
    with pytest.raises(CorpusError, match="no sentences"):
        read("\n", format)


@pytest.mark.parametrize(
    ("given", "format"),
    [(given, format) for given in CLEAN for format in CLEAN if format not in (given, "words")],
)
def test_file_of_another_format_is_refused(read, given, format):
    with pytest.raises(CorpusError, match=r"line \d+: "):
        read(CLEAN[given], format)


def test_spreadsheet_quoting_is_refused(read):
    with pytest.raises(CorpusError, match="spreadsheet"):
        read('""""\tO\nOwls\tO\n', "columns")


def test_a_folder_names_the_files_that_it_skips(tmp_path, nlp):
    files = {"a.jsonl": '{"text": "One", "spans": []}', "b.json": '[{"text": "Two", "label": [[0, 3, "X"]]}]'}
    for name, content in (files | {"c.md": "Three", "old.spacy": "", ".hidden": ""}).items():
        (tmp_path / name).write_text(content)
    for read_folder in (lambda: read_corpus(tmp_path, "jsonl", nlp)), (lambda: stream_docs(tmp_path, nlp)):
        with pytest.warns(UserWarning, match=r"1 file\(s\) are not read: c\.md\. "):
            assert [doc.text for doc in read_folder()] == ["One", "Two"]


def test_each_file_of_a_folder_is_a_document(tmp_path, nlp):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "two.txt").write_text("Bees O\n")
    (tmp_path / "a.txt").write_text(COLUMNS, encoding="utf-8")
    (tmp_path / "earlier.spacy").write_bytes(b"\0\1")
    (tmp_path / ".DS_Store").write_bytes(b"\0\1")
    assert [doc[0].text for doc in read_corpus(tmp_path, "columns", nlp)] == ["Zoë", "Bees"]
    with pytest.raises(CorpusError, match=r"no \.conllu or .* files"):
        read_corpus(tmp_path, "conllu", nlp)
