"""The error for anything that the user can put right."""

import difflib
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """Bad parameters or files. The message names the cause, so no traceback is needed."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of the stack."""
        return [f"InputError: {self}"]


def check_names(given: Iterable[object], allowed: Collection[str], kind: str) -> None:
    """Refuse names that are not allowed, each with its nearest match."""
    problems = []
    for name in given:
        if name not in allowed:
            nearest = difflib.get_close_matches(str(name).lower(), allowed, n=1)
            hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
            problems.append(f"Unknown {kind} {name!r}.{hint}")
    if problems:
        raise InputError(f"{' '.join(problems)} Allowed: {', '.join(allowed)}.")


def explain(error: "ValidationError", name: str | None = None) -> InputError:
    """pydantic's findings, a line for each, with what is allowed. `name` names a lone value."""
    lines = []
    for problem in error.errors():
        message = problem["msg"].removeprefix("Value error, ")
        if setting := name or next(iter(problem["loc"]), None):
            message = f"{setting} = {problem['input']!r:.200}: {message}"
        lines.append(message)
    return InputError("\n".join(lines))
