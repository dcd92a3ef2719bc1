import contextlib
import random

import numpy as np
import pytest

from flowhand.net.codec import Malformed, pack, unpack

VALUES = [
    None,
    True,
    -(2**127),
    1.5,
    "é",
    b"\0",
    (1, (2.0, [])),
    slice(1, None, 2),
    {1: [np.float32(0.1), np.int8(-3), np.str_("a"), np.bool_(True)]},
    np.arange(6.0).reshape(2, 3),
    np.asfortranarray(np.arange(6).reshape(2, 3)),
    np.arange(9)[::2],
    np.array(["a", "é🤖"]),
    np.array("text"),
    np.zeros((0, 3), np.complex64),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_a_value_comes_back_with_its_type(value):
    back = unpack(pack(value))
    assert repr(back) == repr(value)
    if isinstance(value, np.ndarray):
        assert np.isfortran(back) == np.isfortran(value)
        assert back.flags.writeable


@pytest.mark.parametrize("value", [object(), {1, 2}, np.array([None]), print])
def test_what_would_need_pickle_is_refused(value):
    with pytest.raises(TypeError, match="is not an array"):
        pack([value])


def test_arbitrary_and_mutated_bytes_decode_or_are_refused_as_malformed():
    draw, good, decoded = random.Random(0), pack(VALUES), 0
    for _ in range(20_000):
        data = bytearray(good if draw.random() < 0.8 else draw.randbytes(draw.randint(1, 60)))
        for _ in range(draw.randint(1, 3)):
            data[draw.randrange(len(data))] = draw.randrange(256)
        with contextlib.suppress(Malformed):
            unpack(bytes(data))
            decoded += 1
    assert 1000 < decoded < 19_000


@pytest.mark.parametrize("data", [b"\x91" * 100_000, b"\xdd\xff\xff\xff\xff", b"\xc6\xff\xff\xff\xff"])
def test_deep_nesting_and_huge_claimed_sizes_are_refused(data):
    with pytest.raises(Malformed):
        unpack(data)
