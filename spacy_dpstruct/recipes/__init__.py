"""The shipped configs and the public corpora, for people who have no clone."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel has both folders inside the package, and a clone beside it.
_HOME = _PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent
CONFIGS, ASSETS = _HOME / "configs", _HOME / "assets"
