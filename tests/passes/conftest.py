import pytest

from tests.passes.shop import Days


@pytest.fixture
def days(tmp_path):
    return Days(tmp_path)
