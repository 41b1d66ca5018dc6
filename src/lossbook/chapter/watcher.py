"""Finding the parameters cell from inside a running notebook, which cannot see its own file."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython

from lossbook.chapter.notebooks import assignments
from lossbook.chapter.parameters import Parameters
from lossbook.chapter.schema import Schema

INJECTED = "# Parameters\n"  # How papermill's cell begins.
PLAIN = bool | int | float | str | list | tuple | dict | Path | None


class Watcher:
    """Reads each cell before it runs. Whatever is assigned before the first check is declared."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}
        self._schema: Schema | None = None  # From the defaults, before papermill replaces them.
        self._checked = False
        self._shell: Any = get_ipython()
        if self._shell:
            hooks = self._shell.input_transformers_cleanup
            hooks[:] = [hook for hook in hooks if not isinstance(hook, Watcher)]
            hooks.append(self)

    def __call__(self, lines: list[str]) -> list[str]:
        code = "".join(lines)
        if self._names and not self._checked and code.startswith(INJECTED) and not self._schema:
            # papermill only warns of a mistyped name. Reading the text also catches `lambda` and
            # `batch-size`, which Python would not parse.
            schema = Schema(self._declared(self._shell.user_ns))
            schema.check_names(re.findall(r"^(\S+) = ", code, re.MULTILINE))
            self._schema = schema
            return lines
        with contextlib.suppress(SyntaxError):
            names = dict.fromkeys(assignments(code))
            run_again = len(names.keys() & self._names.keys()) > len(self._names) / 2
            if run_again or not self._checked:
                self._names |= names
            if run_again:
                self._schema = None
        return lines

    def _declared(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """A script has no cells, so there every plain global counts."""
        names = [name for name in self._names if name in variables] or list(variables)
        return {
            name: variables[name]
            for name in names
            if isinstance(variables[name], PLAIN) and not name.startswith("_")
        }

    def check(self, variables: Mapping[str, Any]) -> Parameters:
        values = self._declared(variables)
        parameters = (self._schema or Schema(values)).check(values)
        self._checked = True
        self._names = dict.fromkeys(values)
        return parameters
