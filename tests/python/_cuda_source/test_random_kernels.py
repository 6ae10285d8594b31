"""Random kernels give the same results as loops as they do on fibers."""

import pytest
from compare_random_kernels import compare

from uncuda._build import clang


def test_loops_agree_with_fibers(tmp_path):
    if isinstance(reason := clang.search(), str):
        pytest.skip(reason)
    assert list(compare(range(100), tmp_path)) == []
