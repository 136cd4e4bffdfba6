"""The `gpuasm` process, which `python -m gpuasm` starts too."""

import atexit
import gc
import os
import sys
from contextlib import suppress

#: Commands make many small records and few cycles; collecting at Python's usual rate only costs time.
OBJECTS_PER_COLLECTION = 400_000
#: A thread that returns from the engine waits this many seconds for one that runs Python.
_SWITCH_INTERVAL = 0.0001


def run() -> None:
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    sys.setswitchinterval(_SWITCH_INTERVAL)
    statuses: list[int] = []
    atexit.register(_leave_at_once, statuses)  # the first to be registered runs last
    try:
        from gpuasm.cli import main, streams

        streams.prepare()
        statuses.append(main(sys.argv[1:]))
    except KeyboardInterrupt:  # before a command has begun
        raise SystemExit(130) from None
    sys.exit(statuses[0])


def _leave_at_once(statuses: list[int]) -> None:
    """After an orderly end, Python would still free every object, which takes as long as a small listing."""
    if statuses:
        with suppress(OSError):  # Python's own ending reports that
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(statuses[0])


if __name__ == "__main__":
    run()
