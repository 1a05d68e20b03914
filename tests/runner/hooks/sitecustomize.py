"""Makes a worker fail as it opens a chosen file: FAULTS maps the file's name to what happens."""

import json
import os
import signal
import sys
import time

faults = json.loads(os.environ.get("FAULTS", "{}"))


def on_event(event, arguments):
    fault = event == "open" and faults.get(str(arguments[0]).rpartition("/")[2])
    if not fault or not {"--multiprocessing-fork", "--debug"}.intersection(sys.orig_argv):
        return
    if fault == "bug":
        raise TypeError(os.environ["MESSAGE"])
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    elif fault == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    elif fault == "memory":
        bytearray(1 << 60)
    elif fault == "hang":
        # As in a loop within a library, which no signal but SIGKILL ends.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.close(os.open(os.environ["HANGING"], os.O_CREAT))
        time.sleep(3600)


sys.addaudithook(on_event)
