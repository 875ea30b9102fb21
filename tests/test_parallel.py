import os

import pytest

from autofly import parallel
from autofly.errors import ServiceError


def test_a_worker_that_dies_is_an_error_and_not_a_hang():
    with pytest.raises(ServiceError, match="died"):
        list(parallel.spread(os._exit, [1, 1], workers=2))
