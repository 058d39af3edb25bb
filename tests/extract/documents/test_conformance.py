import pytest

from benchmarks.documents.checks import score
from tests.support.machine import shared


@pytest.mark.slow
def test_as_many_checks_pass_as_the_manual_says():
    results = score("chaser-trio", shared("conformance/documents"))
    assert sum(is_passed for _, is_passed in results) >= 59
