"""The one-pass kernels of prediction give what torch gives in training."""

import numpy
import pytest
import torch

from spacy_dpstruct.kernels.dense import rows
from spacy_dpstruct.models.batch import SentenceBatch
from spacy_dpstruct.models.score.pair_scorers import Biaffine


@pytest.mark.parametrize("width", [3, 12, 64])
def test_the_norm_of_chosen_rows(width):
    torch.manual_seed(width)
    norm, given, out = torch.nn.LayerNorm(width), 5 + 3 * torch.randn(6, width), torch.zeros(4, width)
    norm.weight.data, norm.bias.data = torch.randn(2, width)
    rows.normalise(given, numpy.array([5, 0, 2]), norm, out, numpy.array([0, 3, 1]))
    torch.testing.assert_close(out[[0, 3, 1]], norm(given[[5, 0, 2]]), atol=1e-4, rtol=0)
    assert not out[2].any()


def test_half_precision_under_autocast_is_refused():
    module, batch = (
        Biaffine(4, 16, 16, "float32").eval(),
        SentenceBatch(numpy.array([3]), torch.device("cpu")),
    )
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16), pytest.raises(TypeError, match="autocast"):
        module(torch.randn(4, module.width), batch)


@pytest.mark.parametrize(("hidden", "label_hidden"), [(5, 6), (32, 48)])
@pytest.mark.parametrize("lengths", [[1], [40], [7, 1, 36]])
def test_the_scores_of_pairs_and_of_their_labels(hidden, label_hidden, lengths):
    torch.manual_seed(0)
    module = Biaffine(4, hidden, label_hidden, "float32").eval()
    for parameter in module.parameters():
        parameter.data = torch.randn_like(parameter) / 4
    batch = SentenceBatch(numpy.array(lengths), torch.device("cpu"))
    nodes = 3 * torch.randn(sum(lengths) + len(lengths), module.width)
    cells = (batch.node_mask()[:, :, None] & batch.node_mask()[:, None]).nonzero()
    wanted = module(nodes, batch)
    labels = wanted.labels(*cells)
    with torch.no_grad():
        found = module(nodes, batch)
        torch.testing.assert_close(found.potentials[cells], wanted.potentials[cells], atol=1e-4, rtol=0)
        torch.testing.assert_close(found.labels(*cells), labels, atol=1e-4, rtol=0)
