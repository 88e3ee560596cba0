import pytest
import spacy
from spacy.cli.train import train
from spacy.tokens import DocBin

from .support import ROOT, sample, write_tiny_bert


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A folder as the project workflow leaves it, with a narrow version of configs/all.cfg."""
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
    return spacy.load(model_path)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return write_tiny_bert(tmp_path_factory.mktemp("bert"))
