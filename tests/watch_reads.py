"""An IPython start-up script. It notes what a page reads, in the folder that READS names."""


def _watch():
    import os  # In here, as the script's own names would be the notebook's too.
    import sys

    notes = os.path.join(os.environ["READS"], os.path.basename(os.environ["JPY_SESSION_NAME"]))
    log = os.open(notes, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    listing, starting = {"os.listdir", "os.scandir"}, {"subprocess.Popen", "os.fork", "os.system"}
    # Where the book is, and what machine this is, are part of a page's key.
    covered = {"lossbook.core.book", "cpuinfo.cpuinfo", "joblib.externals.loky.backend.context"}
    covered |= {"ctypes.util", "tempfile"}  # They find libraries, and clear up passing files.

    def hear(event, details):
        if event != "open" and event not in listing and event not in starting:
            return
        frame, callers = sys._getframe(), set()
        while frame := frame.f_back:
            callers.add(frame.f_globals.get("__name__", ""))
        finds_a_module = event in listing and any(n.startswith("importlib") for n in callers)
        if callers & covered or finds_a_module:
            return
        if event in starting:
            os.write(log, f"{event} {details[:2]}\n".encode())
        elif not isinstance(details[0], int):
            os.write(log, os.fsencode(os.path.abspath(details[0] or ".")) + b"\n")

    sys.addaudithook(hear)


_watch()
