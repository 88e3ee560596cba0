"""Chains with many tags and many forbidden transitions, which the CPU multiplies as a block."""

import pytest
import torch

from spacy_dpstruct.structures import LinearChain


def legal_steps(tags, wide_rows, wide_columns, generator):
    """Some rows lead to the same share of the tags, and each other row to at most two."""
    is_wide, is_goal = (torch.rand(tags, generator=generator) < share for share in (wide_rows, wide_columns))
    narrow = torch.zeros(tags, tags, dtype=torch.bool)
    narrow.scatter_(1, torch.randint(tags, (tags, 2), generator=generator), True)
    narrow[0] = False
    return torch.where(
        is_wide[:, None], is_goal & (torch.rand(tags, tags, generator=generator) < 0.9), narrow
    )


@pytest.mark.parametrize("tags", [40, 53, 73])
@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.2, 0.8), (0.8, 0.2), (0.0, 0.0), (0.9, 0.9)])
def test_the_partition_and_all_gradients_equal_the_sum_over_every_path(tags, shares):
    generator = torch.Generator().manual_seed(tags)
    shapes = (2, 3, tags), (tags, tags), (tags,), (tags,)
    emissions, steps, start, end = scores = [
        torch.randn(shape, generator=generator, dtype=torch.float64, requires_grad=True) for shape in shapes
    ]
    steps = steps.masked_fill(~legal_steps(tags, *shares, generator), -torch.inf)
    first, middle, last = (emissions + torch.stack([start, 0 * start, end]))[0]
    three = (first[:, None] + steps + middle)[:, :, None] + steps + last
    two = (start + emissions[1, 0])[:, None] + steps + emissions[1, 1] + end
    expected = torch.stack([three.flatten().logsumexp(0), two.flatten().logsumexp(0)])

    chain = LinearChain(emissions, steps, [3, 2], start=start, end=end)
    torch.testing.assert_close(chain.log_partition(), expected)
    found, wanted = (
        torch.autograd.grad(total.sum(), scores, retain_graph=True)
        for total in (chain.log_partition(), expected)
    )
    torch.testing.assert_close(found, wanted)
    with torch.no_grad():
        torch.testing.assert_close((chain.log_partition(), chain.marginals()), (expected, wanted[0]))
