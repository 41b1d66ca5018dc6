"""An IPython start-up script. It notes what a page reads, in the folder that READS names."""

import os
import sys


def _watch():
    notes = os.path.join(os.environ["READS"], os.path.basename(os.environ["JPY_SESSION_NAME"]))
    log = os.open(notes, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def hear(event, details):
        if event not in (
            "open",
            "os.listdir",
            "os.scandir",
            "subprocess.Popen",
            "os.fork",
            "os.system",
        ):
            return
        frame, callers = sys._getframe(), set()
        while frame := frame.f_back:
            callers.add(frame.f_globals.get("__name__"))
        # Finding the book and the modules, and naming the machine, are covered by a page's key.
        if callers & {
            "lossbook.core.book",
            "cpuinfo.cpuinfo",
            "joblib.externals.loky.backend.context",
        }:
            return
        if event in ("os.listdir", "os.scandir") and "importlib._bootstrap" in callers:
            return
        if event in ("subprocess.Popen", "os.fork", "os.system"):
            os.write(log, f"{event} {details[:2]}\n".encode())
        elif not isinstance(details[0], int):
            os.write(log, os.fsencode(os.path.abspath(details[0] or ".")) + b"\n")

    sys.addaudithook(hear)


_watch()
del _watch, os, sys
