"""These tests run on a GPU where there is one. `make gpu-check` runs the main ones."""

import pytest
import torch


@pytest.fixture(autouse=True)
def fresh_compiler():
    if torch.cuda.is_available():
        torch._dynamo.reset()
