"""The `gpuasm` process, which `python -m gpuasm` starts too."""

import gc
import sys

#: Commands make many small records and few cycles; collecting at Python's usual rate only costs time.
_OBJECTS_PER_COLLECTION = 100_000
#: A thread that returns from the engine waits this many seconds for one that runs Python.
_SWITCH_INTERVAL = 0.0001


def run() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    sys.setswitchinterval(_SWITCH_INTERVAL)
    try:
        from gpuasm.cli import main, streams

        streams.prepare()
        main()
    except KeyboardInterrupt:  # before a command has begun
        raise SystemExit(130) from None
    finally:
        gc.freeze()  # the process is about to end, and need not search its objects first


if __name__ == "__main__":
    run()
