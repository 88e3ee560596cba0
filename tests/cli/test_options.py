"""--code and a config's overrides."""

import pytest

from spacy_dpstruct.cli.options import config_overrides, import_code


def test_overrides_come_from_the_arguments_and_from_spacys_variable(monkeypatch):
    monkeypatch.setenv("SPACY_CONFIG_OVERRIDES", "--nlp.lang de")
    assert config_overrides(["--training.seed", "3"]) == {"training.seed": 3, "nlp.lang": "de"}


def test_code_is_run_or_its_file_is_named(tmp_path, capsys):
    (tmp_path / "code.py").write_text("print('imported')")
    import_code(tmp_path / "code.py")
    assert "imported" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        import_code(tmp_path / "absent.py")
    assert "absent.py" in capsys.readouterr().out
