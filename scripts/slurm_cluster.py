"""Run a command against a one-node Slurm cluster that lives only as long as the command.

    python -m scripts.slurm_cluster pytest -m slurm

Needs root and Debian's slurm-wlm, munge and iproute2. The cluster gets network and process
namespaces of its own: it listens on loopback alone, cannot meet another Slurm, and no process
that it started outlives it. It enforces no memory limits and keeps no accounts.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from metalloy.settings import available_threads

# Set for the command, so that tests never submit to a cluster that people use.
MARKER = "METALLOY_TEST_CLUSTER"
PROGRAMS = ("unshare", "ip", "mungekey", "munged", "slurmctld", "slurmd", "sinfo")
NAMESPACES = ("--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc")
CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs={cores} RealMemory=16000
PartitionName=main Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


def main(command: list[str]) -> int:
    if not command:
        sys.exit(__doc__)
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        sys.exit(f"Not found: {', '.join(missing)}. Install slurm-wlm, munge and iproute2.")
    if not (os.getpid() == 1 and MARKER in os.environ):
        again = [sys.executable, "-m", "scripts.slurm_cluster", *command]
        os.execvpe("unshare", ["unshare", *NAMESPACES, *again], os.environ | {MARKER: "1"})
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder, cluster(Path(folder)):
        child = subprocess.Popen(command)
        # As the namespace's first process, this one also has to reap the orphans of the others.
        while (ended := os.wait())[0] != child.pid:
            pass
        return os.waitstatus_to_exitcode(ended[1])


@contextmanager
def cluster(folder: Path) -> Iterator[None]:
    socket.sethostname("localhost")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # The C library resolves no name until there is an address besides 127.0.0.1.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
    folder.chmod(0o755)
    configuration = folder / "slurm.conf"
    configuration.write_text(CONFIGURATION.format(folder=folder, cores=max(2, available_threads())))
    os.environ["SLURM_CONF"] = str(configuration)
    subprocess.run(["mungekey", "--create", f"--keyfile={folder}/munge.key"], check=True)
    munge_files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    with ExitStack() as daemons, (folder / "daemons.log").open("w") as log:

        def start(*command: str) -> None:
            daemon = subprocess.Popen(command, stdout=log, stderr=log)
            daemons.callback(daemon.wait)
            daemons.callback(daemon.terminate)

        start("munged", "--foreground", f"--socket={folder}/munge.socket", *munge_files)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        if not _node_is_idle_within(seconds=60):
            sys.exit(f"The cluster did not start:\n{Path(log.name).read_text()}")
        yield


def _node_is_idle_within(seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(0.5)
        if b"idle" in subprocess.run(["sinfo", "-h", "-o", "%T"], capture_output=True).stdout:
            return True
    return False


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
