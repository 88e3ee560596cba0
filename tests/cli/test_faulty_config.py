from typer.testing import CliRunner

from spacy_dpstruct.cli import app


def test_a_setting_that_does_not_exist_is_named(tmp_path):
    arguments = [
        "config",
        "ner_crf",
        str(tmp_path / "ner.cfg"),
        "--components.crf_tagger.no_such_setting",
        "1",
    ]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 1 and "no_such_setting" in result.output and "Traceback" not in result.output
