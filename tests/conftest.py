import os

import pytest
import torch

# spaCy and our package are imported inside the fixtures, once the environment is set.
os.environ["DPSTRUCT_COMPILE"] = "always"  # or inputs this small would never reach a compiled kernel

# Triton settles this when it is first imported, which torch or transformers may do at any time.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers fill the cores, and idle OpenMP threads would spin
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption(
        "--every-case", action="store_true", help="interpret the whole contract suite, not a sample"
    )
    parser.addoption(
        "--update-pages", action="store_true", help="write what the manual's examples print into its pages"
    )


def pytest_collection_modifyitems(config, items):
    from .gpu.sample import left_out

    dropped = set() if config.getoption("--every-case") else left_out(items)
    if not torch.cuda.is_available():  # hundreds of skips for that would hide the ones that matter
        dropped |= {item for item in items if item.get_closest_marker("gpu")}
    config.hook.pytest_deselected(items=[item for item in items if item in dropped])
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A folder as the project workflow leaves it, with a narrow version of configs/all.cfg."""
    import spacy
    from spacy.cli.train import train
    from spacy.tokens import DocBin

    from .pipeline.support import ROOT, sample

    folder = tmp_path_factory.mktemp("project")
    (folder / "corpus").mkdir()
    for split in ("train", "dev", "test"):
        docs = sample(spacy.blank("en"), split)
        DocBin(docs=docs, store_user_data=True).to_disk(folder / "corpus" / f"{split}.spacy")
    overrides = {
        "paths.train": str(folder / "corpus/train.spacy"),
        "paths.dev": str(folder / "corpus/dev.spacy"),
        "components.tok2vec.model.embed.width": 48,
        "components.tok2vec.model.encode.width": 96,
        "components.tok2vec.model.encode.depth": 1,
        "training.optimizer.learn_rate.rate": 0.008,
        "training.max_steps": 100,
        "training.eval_frequency": 100,
    }
    train(ROOT / "configs/all.cfg", folder / "training", overrides=overrides)
    return folder


@pytest.fixture(scope="session")
def model_path(project):
    return project / "training/model-best"


@pytest.fixture(scope="session")
def trained(model_path):
    """Shared, so a test that changes a pipeline loads its own."""
    import spacy

    return spacy.load(model_path)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    from .pipeline.support import write_tiny_bert

    return write_tiny_bert(tmp_path_factory.mktemp("bert"))
