"""Build a wheel of training/model-best in packages/."""

import subprocess
import sys
import tempfile
from pathlib import Path

from spacy.cli.package import package

MODEL = Path("training/model-best")
PACKAGES = Path("packages")
NAME = "dpstruct"  # spaCy puts the language in front

# `spacy package --build wheel` would download setuptools into a fresh environment, so call the installed one.
BUILD_WHEEL = "import sys, setuptools.build_meta as backend; print(backend.build_wheel(sys.argv[1]))"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        package(MODEL, Path(scratch), name=NAME, create_sdist=False, require_parent=True)
        (source,) = Path(scratch).iterdir()
        command = [sys.executable, "-c", BUILD_WHEEL, str(PACKAGES.resolve())]
        build = subprocess.run(command, cwd=source, capture_output=True, text=True)
    if build.returncode:
        sys.exit(f"{build.stdout}{build.stderr}\nThe wheel was not built. It needs setuptools 70.1 or later.")
    print(f"Built {PACKAGES / build.stdout.splitlines()[-1]}")


if __name__ == "__main__":
    main()
