import pytest


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    """Shared, so that each image is read once."""
    return tmp_path_factory.mktemp("data")


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch, data_dir):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTLABEL_DATA_DIR", str(data_dir))
    monkeypatch.setenv("NEXTLABEL_TRAIN_STEPS", "3")
