"""A pipeline as a command's input or output."""

from pathlib import Path

from spacy.language import Language
from spacy.util import get_package_path, is_package, load_config, load_meta

from ..files import replacing


def checked_model(model: str) -> str:
    """Return MODEL in a form that `spacy.load` takes rightly.

    It takes any installed package before a folder of that name, even a package such as `build`.
    """
    if is_package(model) and _is_pipeline(Path(model)) and _packaged(model) is None:
        return str(Path(model).absolute())
    return model


def pipeline_folder(model: str) -> Path | None:
    """Return the folder with the files of MODEL, an installed package or a folder, or else None."""
    packaged = _packaged(model) if is_package(model) else None
    return packaged or (Path(model) if _is_pipeline(Path(model)) else None)


def _packaged(name: str) -> Path | None:
    try:
        folder = get_package_path(name)
    except ImportError:  # a distribution need not have a module of its name
        return None
    if (folder / "meta.json").is_file() and not _is_pipeline(folder):  # as `spacy package` lays it out
        folder /= "{lang}_{name}-{version}".format_map(load_meta(folder / "meta.json"))
    return folder if _is_pipeline(folder) else None


def pipeline_files(model: str) -> list[Path]:
    """Return the files and folders that MODEL is loaded from, for `check_output`."""
    if (folder := pipeline_folder(model)) is None:
        return []
    return [folder / name for name in ("config.cfg", "meta.json", "tokenizer", "vocab", *_components(folder))]


def save_pipeline(nlp: Language, folder: Path) -> None:
    """Save a pipeline into a folder, where it may replace only a pipeline that has no other components."""
    if _is_pipeline(folder) and (others := set(_components(folder)) - set(nlp.component_names)):
        raise ValueError(
            f"{folder} holds another pipeline, with the component {min(others)}. Name another output."
        )
    with replacing(folder) as draft:
        nlp.to_disk(draft)
        if not _is_pipeline(folder):
            for file in draft.rglob("*"):
                if (taken := folder / file.relative_to(draft)).is_file():
                    raise ValueError(
                        f"{folder} is no pipeline, so {taken} is not replaced. Name another output."
                    )


def _is_pipeline(folder: Path) -> bool:
    return (folder / "config.cfg").is_file() and (folder / "meta.json").is_file()


def _components(folder: Path) -> list[str]:
    return list(load_config(folder / "config.cfg").get("components", ()))
