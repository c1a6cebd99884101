"""What the node's kernel and Weft say at present. The kernel's word is read without Weft's help."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass

from node import CPUS

# `kubectl exec` would take seconds under emulation, which is too slow for polling.
IN_ARBITERS_CONTAINER = 'nsenter --mount --target "$(pgrep -xo weft-arbiter)"'
PF_KTHREAD = 0x200000


@dataclass
class Thread:
    pid: int
    name: str
    cgroup: str
    cpus: set
    policy: int  # Such as os.SCHED_FIFO.
    nice: int


def parse_cpus(text):
    """Parses a list such as 0-2,5."""
    ranges = (part.split("-") for part in text.strip().split(",") if part)
    return {cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)}


def logged_cpus(log):
    """Returns a set of CPUs for each line Cpus_allowed_list in the log."""
    return [parse_cpus(cpus) for cpus in re.findall(r"Cpus_allowed_list:\s*(\S+)", log)]


def read_files(cluster, grep_arguments):
    """Returns {folder: {file: matching lines}}. Files may vanish meanwhile."""
    folders = defaultdict(dict)
    for line in cluster.on_node(f"grep -sHZ {grep_arguments} || true").splitlines():
        path, text = line.split("\0")
        folder, name = path.rsplit("/", 1)
        folders[folder][name] = text
    return folders


def threads(cluster):
    """Returns every thread of the node, but for the kernel's own."""
    result = []
    tasks = read_files(cluster, "-E '^(Cpus_allowed_list:|0::|[0-9]+ [(])' /proc/[0-9]*/task/*/{cgroup,stat,status}")
    for folder, files in tasks.items():
        if len(files) < 3:
            continue
        name, rest = re.fullmatch(r"\d+ \((.*)\) (.*)", files["stat"]).groups()
        field = dict(enumerate(rest.split(), start=3))  # Numbered as in proc(5).
        if not int(field[9]) & PF_KTHREAD and field[3] not in "ZX":
            result.append(Thread(int(folder.split("/")[2]), name, files["cgroup"].removeprefix("0::"),
                                 logged_cpus(files["status"])[0], int(field[41]), int(field[19])))
    return result


def cgroups(cluster):
    """Returns each cgroup with its type and cpuset, as far as those differ from a new cgroup's.

    A list of every CPU means the same as none, and the kernel refuses to empty the list of a cgroup with tasks.
    """
    defaults = ("", "domain", "member", f"{min(CPUS)}-{max(CPUS)}")
    names = "cgroup.type,cpuset.cpus,cpuset.mems,cpuset.cpus.partition"
    folders = read_files(cluster, f"-r --include={{{names}}} '' /sys/fs/cgroup")
    return {folder.removeprefix("/sys/fs/cgroup"):
            {name: value for name, value in sorted(files.items()) if value not in defaults}
            for folder, files in folders.items()}


def status(cluster):
    """Returns the arbiter's status, or None while no arbiter answers."""
    text = cluster.on_node(f"{IN_ARBITERS_CONTAINER} weft status --json 2>/dev/null || true")
    return json.loads(text) if text else None


def metrics(cluster, address):
    """Scrapes Weft's metrics, and returns (name, labels, value) for each series."""
    text = cluster.on_node(f"exec 3<>/dev/tcp/{address}/19470; printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3")
    return [(name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(weft_\w+)(\{.*\}|) (\S+)$", text, re.MULTILINE)]
