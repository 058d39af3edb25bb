import gc
import warnings

import pytest


@pytest.fixture
def failed_connections():
    """coredis does not close the in-memory channels of a connection that was never made."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unclosed <MemoryObject", ResourceWarning)
        yield
        gc.collect()
