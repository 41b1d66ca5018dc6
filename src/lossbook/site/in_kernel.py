"""What a build runs in a page's kernel, before the page's first cell and after its last."""

import json
from pathlib import Path
from typing import Any

from lossbook.chapter.parameters import Parameters
from lossbook.site import reads

_watcher: reads.Watcher


def begin(shell: Any) -> None:
    global _watcher
    _watcher = reads.Watcher()
    noted: set[Path] = set()

    def note_inputs(_: Any) -> None:
        """What the parameters name counts whole, even if it is not Python that opens it."""
        checked = [value for value in shell.user_ns.values() if isinstance(value, Parameters)]
        for path in {path for parameters in checked for path in parameters.inputs()} - noted:
            noted.add(path)
            for kind, name in reads.tree(path.absolute()):
                _watcher.note(kind, name)

    shell.events.register("post_run_cell", note_inputs)


def end(report: str) -> None:
    noted = _watcher.finish()
    Path(report).write_text(json.dumps(noted), encoding="utf-8")
