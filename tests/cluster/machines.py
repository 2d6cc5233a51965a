"""A one-node SLURM on loopback with two fake GPUs, and a base for the image. Both need root."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PYTHON = "usr/local"  # in the base image, as in the default one
NEEDED = ["slurmctld", "slurmd", "munged", "sbatch", "apptainer", "debootstrap", "unshare"]
CLIENTS = [
    "sbatch",
    "srun",
    "squeue",
    "scontrol",
    "scancel",
    "sinfo",
    "sacct",
    "sacctmgr",
    "sshare",
]


def wait_for(condition, seconds=240, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def slurm_conf(folder):
    host, user = socket.gethostname().split(".")[0], getpass.getuser()
    return f"""
ClusterName=apasi
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
# A requeued job waits until its old credential has expired.
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=3
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000 Gres=gpu:v100:2
PartitionName=gpu Nodes=ALL Default=YES MaxTime=30 PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


def write_wrappers(folder):
    def wrap(name, script):
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)

    # Snakemake's plugins drop every SLURM_ variable, and this cluster is known by one.
    for name in CLIENTS:
        record = f'echo "$*" >> {folder}/requests\n' * (name == "sbatch")
        wrap(name, f'{record}SLURM_CONF={folder}/slurm.conf exec {shutil.which(name)} "$@"')
    # Jobs see no network, and no folder that was not bound, not even /tmp. The rest lets Apptainer
    # work for a root that lacks some capabilities, as in a container.
    real = shlex.quote(shutil.which("apptainer"))
    for name in ("apptainer", "singularity"):
        wrap(
            name,
            f'[ "$1" = build ] && exec unshare -r {real} "$@"\n'
            "export APPTAINER_NO_PRIVS=1 APPTAINER_CONTAIN=1\n"
            f'[ "$1" = exec ] && shift && exec {real} exec --net --network none "$@"\n'
            f'exec {real} "$@"',
        )


@contextmanager
def running_slurm(patch):
    """Yields its folder, whose file `requests` has the arguments of every sbatch."""
    with TemporaryDirectory() as name, ExitStack() as daemons:
        (folder := Path(name)).chmod(0o755)
        for part in ("state", "spool", "bin"):
            (folder / part).mkdir()
        (folder / "slurm.conf").write_text(slurm_conf(folder))
        devices = [f"Name=gpu Type=v100 File=/dev/{device}\n" for device in ("null", "zero")]
        (folder / "gres.conf").write_text("".join(devices))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        write_wrappers(folder)
        patch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)

        def start(*command):
            log = daemons.enter_context((folder / f"{command[0]}.log").open("w"))
            settings = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
            daemon = subprocess.Popen(command, stdout=log, stderr=log, env=settings)
            daemons.enter_context(daemon)
            daemons.callback(daemon.terminate)

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists, 20)
        start("slurmctld", "-D", "-c")
        start("slurmd", "-D")
        wait_for(lambda: output("sinfo", "-h", "-pgpu", "-o%t") == "idle", 30)
        daemons.callback(cancel_all_jobs)
        yield folder


def cancel_all_jobs():
    output("scancel", f"--user={getpass.getuser()}")
    wait_for(lambda: not output("squeue", "-h"), 60)


def make_base(folder):
    """Debian 12 with this Python, since tests cannot count on reaching a container registry."""
    if not (folder / "ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        libraries = "--include=libpython3-stdlib"  # for those that any Python links to
        output("debootstrap", "--variant=minbase", libraries, "bookworm", str(folder))
        shutil.copytree(sys.base_prefix, folder / PYTHON, symlinks=True, dirs_exist_ok=True)
        # A build without privileges cannot copy device nodes, or files of other owners.
        shutil.rmtree(folder / "dev")
        shutil.rmtree(folder / "var/cache/apt/archives")
        (folder / "dev").mkdir()
        output("chown", "-hR", "0:0", str(folder))
        output("chmod", "-R", "a+rX", str(folder))
        (folder / "ready").touch()
    return folder
