"""A quick pass over what `make fuzz` searches at length."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autofly import observation
from autofly.errors import WireError
from support import parsers


@pytest.mark.parametrize("name", parsers.ALL)
@given(data=st.data())
def test_damaged_input_is_read_or_refused_and_nothing_else(name, data):
    parse, seeds = parsers.ALL[name]
    damaged = bytearray(data.draw(st.sampled_from(seeds())))
    for place, byte in data.draw(
        st.lists(st.tuples(st.integers(0, len(damaged) - 1), st.integers(0, 255)), max_size=4)
    ):
        damaged[place] = byte
    parse(bytes(damaged))


@pytest.mark.parametrize(
    "change",
    [
        {"instruction": np.array([0x99], np.uint8)},
        {"guidance": np.zeros(3)},
        {"guidance": np.zeros((1, 2))},
        {"odometry": np.zeros(4)},
        {"odometry": np.zeros(())},
    ],
)
def test_a_requests_arrays_of_another_form_are_the_senders_fault(change):
    with pytest.raises(WireError):
        observation.unpack(observation.pack("go", None, None) | change)
