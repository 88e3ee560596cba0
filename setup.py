"""pyproject.toml describes the package. This puts the configs and the sample corpus into its wheel."""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithRecipes(build_py):
    def run(self) -> None:
        super().run()
        for folder in () if self.editable_mode else ("configs", "assets"):
            self.copy_tree(folder, str(Path(self.build_lib, "spacy_dpstruct", folder)))


setup(cmdclass={"build_py": BuildWithRecipes})
