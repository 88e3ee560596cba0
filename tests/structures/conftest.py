import pytest

from ..gpu.backends import ON_GPU, ON_INTERPRETER, running_on
from .cases import CASES


@pytest.fixture(params=["cpu", "plain", ON_INTERPRETER, ON_GPU])
def device(request):
    """The back end under test, as the scores' device. A test that takes it holds for every back end."""
    case = request.node.callspec.params.get("case")
    if case and "rules" in case.options and request.param == "interpreter":
        pytest.skip("grammars have CPU kernels alone")
    with running_on(request.param) as device:
        yield device


@pytest.fixture(params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param
