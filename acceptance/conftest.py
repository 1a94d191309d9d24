import functools
import shutil

import pytest

from .heads import Head


@pytest.fixture
def scratch(tmp_path):
    """A folder that is emptied at once, since scans are large."""
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture(scope="session")
def head(tmp_path_factory):
    """A head by name, prepared once."""
    folder = tmp_path_factory.mktemp("heads")
    return functools.cache(lambda name: Head.prepared(name, folder))
