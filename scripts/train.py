"""Run `spacy train` on corpus/, with the config, language and schedule that suit what was converted."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from .convert import DEFAULTS, OUTPUT

CONFIGS = Path("configs")


def find_config(name: str) -> Path:
    """Accept a path, or the name of a shipped config."""
    for path in (Path(name).expanduser(), CONFIGS / f"{name}.cfg"):
        if path.is_file():
            return path
    shipped = sorted(path.relative_to(CONFIGS).with_suffix("").as_posix() for path in CONFIGS.rglob("*.cfg"))
    sys.exit(f"Unknown config '{name}'. Give a file's path, or choose from: {', '.join(shipped)}.")


def schedule(max_steps: int) -> list[str]:
    """The overrides for a run of this length."""
    # spaCy saves a model only when it evaluates, so an evaluation must fall on the last step.
    evaluations = max(count for count in range(1, 7) if max_steps % count == 0)
    return [
        "--training.max_steps",
        str(max_steps),
        "--training.eval_frequency",
        str(max_steps // evaluations),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="")
    parser.add_argument("--max-steps", type=int, default=0)
    args = parser.parse_args()
    if args.max_steps < 0:
        sys.exit("`max_steps` cannot be negative.")
    if not DEFAULTS.exists():
        sys.exit("There is no converted corpus. Run the `convert` command first.")
    defaults = json.loads(DEFAULTS.read_text())

    config = find_config(args.config or defaults["config"])
    arguments = ["train", str(config), "--output", "training"]
    arguments += ["--paths.train", str(OUTPUT / "train.spacy"), "--paths.dev", str(OUTPUT / "dev.spacy")]
    if defaults["lang"]:
        arguments += ["--nlp.lang", defaults["lang"]]
    if max_steps := args.max_steps or defaults["max_steps"]:
        arguments += schedule(max_steps)
    print("spacy", *arguments, flush=True)
    sys.exit(subprocess.run([sys.executable, "-m", "spacy", *arguments]).returncode)


if __name__ == "__main__":
    main()
