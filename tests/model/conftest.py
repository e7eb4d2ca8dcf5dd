import pytest

from nextlabel_model.device import choose_device
from nextlabel_model.learners.features import Features


@pytest.fixture(scope="session")
def features(tmp_path_factory):
    """On the GPU, where there is one."""
    return Features(tmp_path_factory.mktemp("features"), choose_device())
