"""Every solution has a test, `test_CHAPTER_N`, in the file of its chapter's topic."""

import re
from pathlib import Path

import pytest
import solutions
from tiny import TINY

TESTS = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))


@pytest.mark.parametrize("chapter", TINY)
def test_no_solution_goes_unchecked(chapter):
    tested = re.findall(rf"(?m)^def test_{chapter}_(\d+)\(", TESTS)
    assert tested
    assert sorted(map(int, tested)) == list(range(1, len(solutions.texts(chapter)) + 1))
