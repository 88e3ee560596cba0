"""The manual's pages, their blocks of code, and the comparison of what those print with what is shown."""

import math
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), ROOT / "assets/README.md", *(ROOT / "docs").rglob("*.md")])

# A block that is run, and the output that directly follows it. A `py` or `bash` block is only shown.
BLOCK = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```$(?P<tail>\n+```text\n(?P<shown>.*?)^```$)?", re.M | re.S
)
_TOKEN = re.compile(r"(?P<number>-?\d+(?:\.\d+(?:e[-+]?\d+)?|e-\d+))|\.\.\.|.", re.S)


def agrees(shown, printed):
    """Tell whether an output is the one shown, in which `...` stands for anything.

    Numbers with decimals need only be close, because the ready pipelines multiply in 8 bits where they can.
    """
    tokens, reached = _tokens(printed), {0}
    for token in _tokens(shown):
        if token == "...":
            reached = set(range(min(reached), len(tokens) + 1))
        elif not (reached := {i + 1 for i in reached if i < len(tokens) and _same(token, tokens[i])}):
            return False
    return len(tokens) in reached


def _tokens(text):
    text = "\n".join(" ".join(line.split()) for line in text.strip().splitlines())
    return [float(found[0]) if found["number"] else found[0] for found in _TOKEN.finditer(text)]


def _same(first, second):
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=0.01, abs_tol=0.03)
    return first == second


def with_outputs(text, outputs):
    """Return a page with other outputs. outputs: what to show, by the position of its block in the page."""

    def rewritten(block):
        if block.start() not in outputs:
            return block[0]
        lines = "".join(f"{line.rstrip()}\n" for line in outputs[block.start()].strip("\n").splitlines())
        return block[0].removesuffix(block["tail"] or "") + (f"\n\n```text\n{lines}```" if lines else "")

    return BLOCK.sub(rewritten, text)
