"""The Hugging Face model of docs/structures.md, from a pretrained encoder through `Trainer` and a save."""

import re
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from spacy_dpstruct.nn import CRF

transformers = pytest.importorskip("transformers")


def test_the_model_in_the_docs_learns_and_loads_with_its_mask(tmp_path):
    page, example = Path(__file__).parents[2] / "docs/structures.md", {"__name__": __name__}
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)), example)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.BertModel(transformers.BertConfig(vocab_size=8, **sizes)).save_pretrained(
        tmp_path / "encoder"
    )
    pieces = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "a", "b", "c", "[MASK]"]
    tokenizer = transformers.BertTokenizer({piece: number for number, piece in enumerate(pieces)})
    tokenizer.save_pretrained(tmp_path / "encoder")
    fresh = example["BertCRF"].from_pretrained(tmp_path / "encoder", num_labels=3)
    assert fresh.crf.allowed_transitions.all()
    assert all(each.abs().min() > 0 and each.abs().max() <= 0.1 for each in fresh.crf.parameters())

    batch = {
        "input_ids": torch.tensor([[1, 4, 7, 5, 6, 2], [1, 6, 4, 2, 0, 0]]),
        "attention_mask": torch.tensor([[1] * 6, [1] * 4 + [0] * 2]),
        "labels": torch.tensor([[-100, 1, -100, 2, 0, -100], [-100, 0, 1, -100, -100, -100]]),
    }
    dataset = [
        {name: batch[name][row, :length].tolist() for name in batch} for row, length in [(0, 6), (1, 4)]
    ]
    options = {"max_steps": 25, "learning_rate": 0.03, "use_cpu": True, "save_strategy": "no"}
    tags = ["O", "B-PER", "I-PER"]
    trainer = example["fine_tune"](tmp_path / "encoder", dataset, tags, output_dir=tmp_path, **options)
    assert trainer.predict(dataset).predictions.tolist() == batch["labels"].clamp(min=-1).tolist()

    trainer.save_model(tmp_path / "tagger")
    loaded = example["BertCRF"].from_pretrained(tmp_path / "tagger")
    assert_close(loaded.crf.state_dict(), trainer.model.crf.state_dict())
    assert_close(loaded(**batch), trainer.model.eval()(**batch))
    assert loaded.crf(torch.zeros(1, 2, 3), torch.tensor([[0, 2]])) == -torch.inf


def test_a_mask_made_as_a_tensor_takes_its_values_from_the_checkpoint(tmp_path):
    class Tagger(transformers.PreTrainedModel):
        config_class = transformers.BertConfig

        def __init__(self, config):
            super().__init__(config)
            self.crf = CRF(3, allowed_transitions=torch.ones(3, 3, dtype=torch.bool).triu())
            self.post_init()

    model, emissions = Tagger(transformers.BertConfig()), 9 * torch.eye(3).flip(0)[:, None]
    model.save_pretrained(tmp_path / "new")
    assert_close(
        Tagger.from_pretrained(tmp_path / "new").crf.marginals(emissions), model.crf.marginals(emissions)
    )
    halved = Tagger.from_pretrained(tmp_path / "new", dtype=torch.bfloat16)
    assert torch.equal(halved.crf.allowed_transitions, model.crf.allowed_transitions)

    model.save_pretrained(tmp_path / "old", state_dict=dict(model.named_parameters()))
    with pytest.raises(ValueError, match="no checkpoint has supplied it"):
        Tagger.from_pretrained(tmp_path / "old").crf.decode(emissions)
