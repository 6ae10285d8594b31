"""A seeded sample of PyTorch's OpInfo database. `opinfo.py` runs all of it."""

import random

import opinfo
import pytest

SAMPLE = random.Random(0).sample(sorted(opinfo.ENTRIES.keys() - opinfo.EXCEPTIONS.keys()), 120)


@pytest.mark.parametrize("name", SAMPLE)
def test_agrees_with_the_cpu(sim, name):
    opinfo.check(name)


def test_exceptions_are_under_one_in_a_hundred():
    assert len(opinfo.EXCEPTIONS) <= len(opinfo.ENTRIES) / 100
