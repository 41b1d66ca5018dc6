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
# These tables are read from each chapter's parameters cell. A wrong name, type or value stops a
# chapter before any training, with a message that says what is allowed.

# %% tags=["remove-input"]
import pandas as pd

from lossbook import show
from lossbook.chapter import notebooks

for name, path in notebooks.chapters().items():
    declared = notebooks.declared(path)
    rows = [(key, repr(default), comment) for key, (default, comment) in declared.items()]
    show.table(
        pd.DataFrame(rows, columns=[name, "default", "meaning"]), f"book/{name}.ipynb"
    )
