"""CSV that a spreadsheet can open safely."""

from typing import Any

import pandas as pd


def cell(value: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running text such as `=1+1` as a formula."""
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value)) or "[]"
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value


def csv(table: pd.DataFrame) -> bytes:
    return table.map(cell).to_csv(index=False).encode(errors="backslashreplace")
