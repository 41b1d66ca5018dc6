"""Holding a page's conclusions to the records, so that a new recording cannot leave one false.

A test quotes the sentence with `says`, and then asserts the same thing of the records.
"""

import re

from lossbook.core import files


def _plain(text):
    text = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", text)
    return " ".join(text.replace("**", "").split())


def says(page, sentence):
    """Fail unless the page has these words, whatever its line breaks, links and bold type.

    `page` is a chapter's name, or a path from the root such as `README.md`.
    """
    path = files.ROOT / (page if "." in page else f"book/{page}.py")
    text = re.sub(r"(?m)^# ?", "", path.read_text("utf-8"))
    assert _plain(sentence) in _plain(text), f"{path.name} no longer says: {sentence}"
