"""The examples in the README and the how-to pages run as they stand."""

import re
import shlex
import shutil

import pytest
import spacy
from typer.testing import CliRunner

from spacy_dpstruct.cli import app

from .support import ROOT

PAGES = [
    "architecture",
    "components",
    "probabilities",
    "constraints",
    "partial-labels",
    "commands",
    "trees",
    "layers",
    "words",
    "roles",
    "structures",
    "stock-pipelines",
]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_examples_run(page, project, tmp_path, monkeypatch):
    if "stock" in page and not spacy.util.is_package("en_core_web_sm"):
        pytest.skip("needs en_core_web_sm")
    for folder in (project / "corpus", project / "training", ROOT / "configs"):
        shutil.copytree(folder, tmp_path / folder.name)
    monkeypatch.chdir(tmp_path)
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)
    commands = re.findall(r"^spacy dpstruct ((?:debug|evaluate|calibrate|weights) .*)", text, re.M)
    assert blocks or commands
    exec(compile("\n".join(blocks), page, "exec"), {})
    for command in commands:
        result = CliRunner().invoke(app, shlex.split(command))
        assert result.exit_code == 0, (command, result.output, result.exception)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (
                    anchor
                )
