"""The solutions of a chapter's exercises, as tests run them.

A test file says `solution = solutions.solution`. Its `test_CHAPTER_N` then gets that chapter's Nth
solution. A papermill command is run for its parameters, through the API and on fewer images.
"""

import contextlib
import io
import re
import shlex

import pytest

from lossbook.chapter import notebooks
from lossbook.core import files


def texts(chapter):
    text = (files.ROOT / f"book/{chapter}.py").read_text("utf-8")
    return re.findall(
        r"(?s)<summary>Solution</summary>(.*?)</details>", re.sub("(?m)^# ?", "", text)
    )


class Solution:
    def __init__(self, chapter, text):
        self.schema, self.text = notebooks.schema(files.ROOT / f"book/{chapter}.ipynb"), text

    def printed(self):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(re.search(r"(?s)```python\n(.*?)```", self.text)[1], {})
        return output.getvalue()

    def numbers(self):
        return [float(n) for n in re.findall(r"-?(?:inf|\d+\.?\d*(?:e-?\d+)?)", self.printed())]

    def parameters(self, **changes):
        options = shlex.split(re.search(r"papermill \S+ out.ipynb(.*)", self.text)[1])
        return self.schema.check(dict(zip(options[1::3], options[2::3], strict=True)) | changes)

    def runs(self, experiment, **changes):
        return experiment.train_all(self.parameters().configs(experiment.Config, **changes))


@pytest.fixture
def solution(request):
    chapter, number = request.node.name.removeprefix("test_").rsplit("_", 1)
    return Solution(chapter, texts(chapter)[int(number) - 1])
