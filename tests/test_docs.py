"""The manual's examples print what it shows, and its reference is complete and current.

With --update-pages, an output that a page lacks or shows wrongly is written into the page.
"""

import contextlib
import importlib.metadata
import io
import re
import shlex
import shutil

import pytest
import spacy
import torch
import typer.main
from spacy.cli.train import train
from typer.testing import CliRunner

from scripts import command_reference
from spacy_dpstruct.cli import app

from .pages import BLOCK, PAGES, ROOT, agrees, with_outputs

# Every `spacy` command of these pages runs, in order with their Python. Training is cut to a few steps.
GUIDES = [ROOT / f"docs/{name}.md" for name in ("distillation", "entities", "ud-parser")]
# The other pages run only the commands that need no more than the files of `project` and texts.txt.
READY = "spacy dpstruct (?:debug|evaluate|calibrate|weights|annotate training/model-best texts.txt) .*"
TEXTS = "Anna Berg opened an office in Madrid.\nThe ferry left on Monday.\n"

COMMANDS = typer.main.get_command(app).commands
REFERENCE = "\n".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs/reference").glob("*.md"))


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def has_python(page):
    return "```python\n" in page.read_text(encoding="utf-8")


def commands_of(page, block):
    pattern = "spacy .*" if page in GUIDES else READY
    return re.findall(f"^{pattern}", block["code"].replace("\\\n", ""), re.M)


def run_command(command):
    _, verb, *arguments = shlex.split(command, comments=True)
    if verb == "train":
        options = {key[2:]: value for key, value in zip(arguments[1::2], arguments[2::2], strict=True)}
        output = options.pop("output")
        train(
            arguments[0], output, overrides=options | {"training.max_steps": 4, "training.eval_frequency": 4}
        )
    else:
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == 0, (command, result.output, result.exception)


def prepare(code, folder, request):
    """Give a folder the files that a page's code reads, or skip the page if this machine cannot run it."""
    for stock in re.findall(r"""(?:load\(["']|^spacy .*)(en_core_web_\w+)""", code, re.M):
        if not spacy.util.is_package(stock):
            pytest.skip(f"{request.node.callspec.id} needs `python -m spacy download {stock}`")
    if "require_gpu" in code:
        if not torch.cuda.is_available():
            pytest.skip(f"{request.node.callspec.id} needs a GPU")
        request.addfinalizer(spacy.require_cpu)
    shutil.copytree(ROOT / "configs", folder / "configs")
    (folder / "texts.txt").write_text(TEXTS)
    if "corpus/" in code or "training/" in code:
        shutil.copytree(request.getfixturevalue("project"), folder, dirs_exist_ok=True)


@pytest.mark.parametrize(
    "page", sorted({*filter(has_python, PAGES), *GUIDES, command_reference.PAGE}), ids=name_of
)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch, request):
    text = page.read_text(encoding="utf-8")
    blocks = list(BLOCK.finditer(text))
    steps = [block["code"] for block in blocks if block["language"] == "python"]
    assert len(steps) == text.count("```python\n"), "an indented block would not be run"
    steps += [command for block in blocks for command in commands_of(page, block)]
    assert steps
    prepare("\n".join(steps), tmp_path, request)
    monkeypatch.chdir(tmp_path)
    spacy.util.fix_random_seed(0)

    names, wrong, report = {}, {}, []
    for block in blocks:
        if block["language"] == "sh":
            for command in commands_of(page, block):
                run_command(command)
            continue
        line = text.count("\n", 0, block.start("code"))
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile("\n" * line + block["code"], page, "exec"), names)  # a traceback has the page's line
        if not agrees(block["shown"] or "", printed := output.getvalue()):
            wrong[block.start()] = printed
            report.append(f"{name_of(page)}:{line} shows\n{block['shown'] or ''}\nbut prints\n{printed}")
    if wrong and request.config.getoption("--update-pages"):
        page.write_text(with_outputs(text, wrong), encoding="utf-8")
    elif wrong:
        pytest.fail("\n".join([*report, "--update-pages writes these outputs."]), pytrace=False)


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("Lisbon 0.98", "Lisbon  0.9912 \n", True),
        ("0.0", "1e-05", True),
        ("a ... 0.5 z", "a 0.9\nb 0.51 z", True),
        ("...", "", True),
        ("Lisbon 0.9", "Lisbon 0.8", False),
        ("0.5", "-0.5", False),
        ("100 words", "101 words", False),
        ("a b", "a\nb", False),
        ("a ... b", "a b c", False),
        ("", "a", False),
        ("a", "", False),
    ],
)
def test_outputs_may_differ_only_by_rounding_and_wildcards(shown, printed, expected):
    assert agrees(shown, printed) == expected


def test_updating_adds_replaces_and_removes_outputs():
    code, old, new = "```python\nx\n```", "\n\n```text\nold\n```", "\n\n```text\nnew\n```"
    text = "\n\nProse.\n\n".join([code, code + old, code + old, code + old])
    starts = [block.start() for block in BLOCK.finditer(text)]
    updated = with_outputs(text, dict(zip(starts[:3], ["new\n", "new \n\n", ""], strict=True)))
    assert updated == "\n\nProse.\n\n".join([code + new, code + new, code, code + old])


def test_the_reference_has_every_registered_name_as_a_heading():
    points = importlib.metadata.distribution("spacy_dpstruct").entry_points
    expected = {(p.name, f"{p.module}.{p.attr}") for p in points if p.group != "spacy_cli"}
    assert not expected - set(re.findall(r"^#+ (\S+)\n\n::: (\S+)", REFERENCE, re.M))


@pytest.mark.parametrize("module", ["", ".structures", ".nn", ".formats", ".trees", ".roles"])
def test_the_reference_has_every_public_module(module):
    assert f"::: spacy_dpstruct{module}\n" in REFERENCE  # which shows all of its `__all__`


def test_the_page_of_commands_is_current():
    page = command_reference.PAGE.read_text(encoding="utf-8")
    assert page == command_reference.reference(), "run `make commands`"
    assert re.findall("^## (.*)", page, re.M) == list(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_has_every_option_and_a_valid_example(name):
    command = COMMANDS[name]
    assert all(own.help.endswith(".") for own in command.params)
    assert all(own.metavar or own.is_flag for own in command.params)
    examples = re.findall(f"^ +spacy dpstruct {name}(.*)", command.help.replace("\\\n", ""), re.M)
    assert examples
    for example in examples:
        context = command.make_context(name, shlex.split(example))  # which refuses an unknown option
        assert all("." in override for override in context.args[::2])


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere_in_the_repository(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor and not anchor.startswith("spacy_dpstruct."):  # `make docs` checks those of Python names
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
