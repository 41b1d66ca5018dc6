# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Parameters
# What can you change in a chapter? The names in its *parameters cell*, which this page lists. Edit
# that cell [in JupyterLab](running.md#in-jupyterlab), pass a value
# [with papermill](running.md#with-papermill), or try many in a [sweep](sweeps.md). Each
# chapter's new parameters come first, and then those that it shares with earlier chapters.
#
# A wrong name or value stops the chapter before it trains, and the message says what is allowed.
# Some parameters, such as `seeds` and `losses`, take a list, and the chapter trains every
# combination. A relative path starts from [the book's root or your folder](running.md#your-own-files-and-modules).

# %% tags=["remove-input"]
from contextlib import suppress

import pandas as pd
from pydantic import PydanticInvalidForJsonSchema

from lossbook import show
from lossbook.chapter import notebooks
from lossbook.core.errors import InputError
from lossbook.osda.office31 import CLASSES

BOUNDS = {
    "minimum": "≥",
    "exclusiveMinimum": ">",
    "maximum": "≤",
    "exclusiveMaximum": "<",
}
BOUNDS |= {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
TYPES = {
    "integer": "whole number",
    "number": "number",
    "boolean": "true or false",
    "null": "None",
}
shown, earlier_rows = set(), set()


def allowed(schema: dict) -> str:
    """A JSON schema in words, or nothing if it does not say what is allowed."""
    if "anyOf" in schema:
        options = list(map(allowed, schema["anyOf"]))
        return " or ".join(options) if all(options) else ""
    if "enum" in schema or "const" in schema:
        return ", ".join(schema.get("enum") or [schema["const"]])
    if schema.get("type") == "array":
        each = allowed(schema["items"])
        choice = "enum" in schema["items"]
        return each and (f"list from {each}" if choice else f"list, each a {each}")
    if schema.get("format") == "path":
        return "path"
    bounds = [
        f"{sign}\xa0{schema[key]:,.10g}" for key, sign in BOUNDS.items() if key in schema
    ]
    return f"{TYPES.get(schema.get('type'), '')} {' and '.join(bounds)}".strip()


def parameters(chapter: str) -> None:
    shown.add(chapter)
    path, rows = notebooks.chapter_path(chapter), []
    schema = None
    # A config that is defined on its page cannot be read from here.
    with suppress(InputError):
        schema = notebooks.schema(path)
    for name, (default, meaning) in notebooks.declared(path).items():
        values = ""
        with suppress(PydanticInvalidForJsonSchema):  # A function, for one.
            values = allowed(schema.types[name].json_schema()) if schema else ""
        rows.append(
            (name, "computed" if default is ... else repr(default), meaning, values)
        )
    table = pd.DataFrame(rows, columns=["Parameter", "Default", "Meaning", "Allowed"])
    repeats = table.loc[[row in earlier_rows for row in rows]]
    earlier_rows.update(rows)
    show.table(table.drop(repeats.index), f"Parameters of book/{chapter}.ipynb.")
    if len(repeats):
        show.folded_tables(
            f"Also {', '.join(repeats.Parameter)}",
            {
                f"Further parameters of book/{chapter}.ipynb, as in earlier chapters.": repeats
            },
        )


# %% [markdown]
# ## softmax
#
# The chapter [](../softmax.ipynb).

# %% tags=["remove-input"]
parameters("softmax")

# %% [markdown]
# ## center_loss
#
# The chapter [](../center_loss.ipynb).

# %% tags=["remove-input"]
parameters("center_loss")

# %% [markdown]
# ## training_loop
#
# The chapter [](../training_loop.ipynb).

# %% tags=["remove-input"]
parameters("training_loop")

# %% [markdown]
# ## center_lambda
#
# The chapter [](../center_lambda.ipynb).

# %% tags=["remove-input"]
parameters("center_lambda")

# %% [markdown]
# ## triplet
#
# The chapter [](../triplet.ipynb).

# %% tags=["remove-input"]
parameters("triplet")

# %% [markdown]
# ## margins
#
# The chapter [](../margins.ipynb).

# %% tags=["remove-input"]
parameters("margins")

# %% [markdown]
# ## unseen
#
# The chapter [](../unseen.ipynb).

# %% tags=["remove-input"]
parameters("unseen")

# %% [markdown]
# ## unknowns
#
# The chapter [](../unknowns.ipynb).

# %% tags=["remove-input"]
parameters("unknowns")

# %% [markdown]
# ## boundary_losses
#
# The chapter [](../boundary_losses.ipynb).

# %% tags=["remove-input"]
parameters("boundary_losses")

# %% [markdown]
# ## digits
#
# The chapter [](../digits.ipynb).

# %% tags=["remove-input"]
parameters("digits")

# %% [markdown]
# ## osda
#
# The chapter [](../osda.ipynb).

# %% tags=["remove-input"]
parameters("osda")

# %% [markdown]
# ## osda_sensitivity
#
# The chapter [](../osda_sensitivity.ipynb)

# %% tags=["remove-input"]
parameters("osda_sensitivity")

# %% [markdown]
# ## beyond
#
# The chapter [](../beyond.ipynb).

# %% tags=["remove-input"]
parameters("beyond")

# %% [markdown]
# ## own_loss
#
# The chapter [](../own_loss.ipynb).

# %% tags=["remove-input"]
parameters("own_loss")

# %% [markdown]
# ## your_images
#
# The chapter [](../your_images.ipynb). The [backbone](data.md#office-31) `pixels` is no network at
# all: its feature is the picture itself, in grey at 14 × 14.

# %% tags=["remove-input"]
parameters("your_images")

# %% [markdown]
# ## Your own chapters
#
# A chapter that you add with `lossbook new` appears here. Its call `Chapter(name, mnist.Config)`
# names the [config](api.md#training-features) that it trains with. A parameter that has the name of
# one of that config's settings gets the setting's check, and a plural such as `seeds` takes a list.
# Any other parameter is your own: it is
# read as a value of its default's type, and becomes a column of `results.csv`.
#
# A parameter of your own counts as a path if it is a `pathlib.Path`, or if it is text with a slash
# or a dot that names an existing file or folder. So write the folder `photos` as `"./photos"`.

# %% tags=["remove-input"]
for chapter in sorted(notebooks.chapters().keys() - shown):
    parameters(chapter)

# %% [markdown]
# ## Office-31's classes
#
# In the Office-31 chapters, `known` and `unknown` take these names.

# %% tags=["remove-input"]
show.text(", ".join(CLASSES) + ".")
