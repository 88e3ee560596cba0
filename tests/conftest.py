import os

import torch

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


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--every-case"):
        from .gpu.sample import left_out

        dropped = left_out(items)
        config.hook.pytest_deselected(items=[item for item in items if item in dropped])
        items[:] = [item for item in items if item not in dropped]
