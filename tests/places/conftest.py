import shutil

import pytest
from places.visits import circle, fly, simulator

from ringnavd.places.keeper import PlaceKeeper


@pytest.fixture(scope="session")
def remembered(tmp_path_factory):
    """A data folder with the place "hall". Shared: use `data_dir` to change it."""
    folder = tmp_path_factory.mktemp("remembered")
    with PlaceKeeper(folder, "hall", lambda *_: None, wait=True) as keeper:
        fly(keeper.observe, circle(simulator()), set_north=True)
    return folder


@pytest.fixture
def data_dir(remembered, tmp_path):
    return shutil.copytree(remembered, tmp_path / "data")
