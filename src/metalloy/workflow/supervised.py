"""Snakemake, ended together with its jobs as soon as the process that started it is gone.

Run as the leader of a process group, with a pipe from that process as standard input.
"""

import os
import signal
import sys
import threading

from snakemake.cli import main


def _end_group_at_end_of(pipe: int) -> None:
    os.read(pipe, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_end_group_at_end_of, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.argv[0] = "snakemake"
    main()
