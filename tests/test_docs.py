"""The manual's examples run as they stand, and its reference names everything that is public."""

import importlib
import importlib.metadata
import inspect
import re
import shlex
import shutil

import pytest
import spacy
import typer.main
from spacy.cli.train import train
from typer.testing import CliRunner

from spacy_dpstruct.cli import app

from .pipeline.support import ROOT

# Every command of these runs, in order with their Python. Training is cut to a few steps.
GUIDES = ["distillation", "entities", "ud-parser"]
PAGES = [
    "architecture",
    "benepar",
    "ready-pipeline",
    "leaving-en-core-web-sm",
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
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))


@pytest.fixture
def stand_in(monkeypatch):
    """Where en_core_web_sm is not installed, its replacement takes its place."""
    load = spacy.load

    def load_stand_in(name, **options):
        if name == "en_core_web_sm" and not spacy.util.is_package(name):
            name, options["exclude"] = "en_dpstruct_core_sm", [*options.get("exclude", ()), "cky_parser"]
        return load(name, **options)

    monkeypatch.setattr(spacy, "load", load_stand_in)


def run(command):
    _, verb, *arguments = shlex.split(command)
    if verb == "train":
        options = {key[2:]: value for key, value in zip(arguments[1::2], arguments[2::2], strict=True)}
        output = options.pop("output")
        train(
            arguments[0], output, overrides=options | {"training.max_steps": 4, "training.eval_frequency": 4}
        )
    else:
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == 0, (command, result.output, result.exception)


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES + GUIDES)])
def test_examples_run(page, project, tmp_path, monkeypatch, stand_in):
    for folder in (project / "corpus", project / "training", ROOT / "configs"):
        shutil.copytree(folder, tmp_path / folder.name)
    monkeypatch.chdir(tmp_path)
    commands = (
        "spacy .*" if page[5:-3] in GUIDES else "spacy dpstruct (?:debug|evaluate|calibrate|weights) .*"
    )
    names, steps = {}, 0
    for language, block in re.findall(
        r"^```(python|sh)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S
    ):
        if language == "python":
            exec(compile(block, page, "exec"), names)
        for command in (found := re.findall(f"^{commands}", block, re.M)):
            run(command)
        steps += language == "python" or len(found)
    assert steps


def missing(names):
    code = " ".join(re.findall(r"```.*?```|`[^`\n]+`", MANUAL, re.S))
    return sorted(name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", code))


def test_the_reference_has_every_registered_name_and_setting():
    points = [
        p for p in importlib.metadata.distribution("spacy_dpstruct").entry_points if p.group != "spacy_cli"
    ]
    names = {point.name.removeprefix("spacy_dpstruct.").removesuffix(".v1") for point in points}
    settings = {name for point in points for name in inspect.signature(point.load()).parameters}
    assert not missing(names | settings - {"nlp"})


def test_the_reference_has_every_command_and_option():
    commands = typer.main.get_command(app).commands
    options = {
        (own.secondary_opts or own.opts)[0]
        for command in commands.values()
        for own in command.params
        if own.opts[0][0] == "-"
    }
    assert not missing({*commands, *options})


@pytest.mark.parametrize("module", ["", ".structures", ".nn", ".formats", ".trees", ".roles"])
def test_the_reference_has_every_public_name(module):
    assert not missing(importlib.import_module(f"spacy_dpstruct{module}").__all__)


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
