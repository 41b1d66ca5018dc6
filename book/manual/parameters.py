# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Parameters
#
# These tables are read from each chapter's parameters cell, and from the checks on it. A wrong
# name, type or value stops a chapter before any training, with a message that says what is allowed.

# %% tags=["remove-input"]
from html import escape

import pandas as pd
from IPython.display import HTML, display

from lossbook import show
from lossbook.chapter import notebooks
from lossbook.chapter.schema import Schema
from lossbook.osda.office31 import CLASSES

BOUNDS = {
    "minimum": "≥",
    "exclusiveMinimum": ">",
    "maximum": "≤",
    "exclusiveMaximum": "<",
}
BOUNDS |= {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
TYPES = {"integer": "whole number", "number": "number", "boolean": "true or false"}


def allowed(kind: dict) -> str:
    """A JSON schema in words. Where it says nothing, the parameter's meaning lists the values."""
    if "anyOf" in kind:
        options = list(map(allowed, kind["anyOf"]))
        return " or ".join(options) if all(options) else ""
    if "enum" in kind:
        return ", ".join(kind["enum"])
    if kind.get("type") == "array":
        each = allowed(kind["items"])
        return f"list, each {each}" if each else ""
    if kind.get("format") == "path":
        return "path"
    bounds = [f"{sign} {kind[key]:,}" for key, sign in BOUNDS.items() if key in kind]
    name = (TYPES | {"null": "None"}).get(kind.get("type"), "")
    return f"{name} {' and '.join(bounds)}".strip()


chapters = notebooks.chapters()
links = ", ".join(f'<a href="#{escape(name)}">{escape(name)}</a>' for name in chapters)
display(HTML(f"<p>{links}</p>"))
for name, path in chapters.items():
    schema, rows = Schema.of(path), []
    for key, (default, comment) in notebooks.declared(path).items():
        values = allowed(schema.json_schema(key))
        listed = all(word in comment for word in values.split(", "))
        meaning = f"{comment}. Takes: {values}" if not listed else comment
        rows.append((key, repr(default), meaning))
    display(HTML(f'<h2 id="{escape(name)}">{escape(name)}</h2>'))
    frame = pd.DataFrame(rows, columns=["parameter", "default", "meaning"])
    show.table(frame, f"book/{name}.ipynb")

# %% [markdown]
# ## Office-31's classes
#
# `known` and `unknown` take these names.

# %% tags=["remove-input"]
show.text(", ".join(CLASSES) + ".")
