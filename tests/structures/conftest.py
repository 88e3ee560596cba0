import pytest

from .cases import CASES


@pytest.fixture(params=["cpu"])
def device(request):
    """The back end under test, as the scores' device. A test that takes it holds for every back end."""
    return request.param


@pytest.fixture(params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param
