"""An arbiter whose cores keep changing hands, and the evidence of what its servers did meanwhile."""

import json
import os
import pathlib
import re
import shlex
import subprocess
import threading
import time


class ArbiterError(Exception):
    """The arbiter did not start."""


class Churn:
    """A context in which an arbiter runs, and a rival keeps taking the cores and giving them back.

    The thread that enters it owns it, and may read the evidence once it has left.
    """

    def __init__(self, build, work):
        self._build, self._work = build, work
        self._socket = f"--socket={work}/arbiter.sock"
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._compete_until_failure)
        self._arbiter = None
        # By process, thread and name: the kernel's count of read calls when the thread was first
        # seen in a hosted server, and when it was last seen.
        self._first_reads, self._last_reads = {}, {}
        # The servers that were seen to hold a core.
        self.holders = set()
        # How often the rival got a core that a server had held just before.
        self.takings = 0
        # Why the rival gave up, if it did. The servers would not show that: they fail open.
        self.failure = None

    def launcher(self):
        """The shell's words that start a server on this arbiter."""
        # Priorities vary, so that the cores also pass from one server to another. Only the lowest
        # ask for a core when idle, or one server that mostly sleeps could keep it throughout.
        return (f"{shlex.join(self._weft('run'))} "
                "--min_cores=$(($$ % 7 >= 4)) --priority=$(($$ % 7 + 1)) --")

    def reads_by(self, prefix):
        """The kernel counts a read for the kernel thread that made it, whatever Weft may claim."""
        return sum(count - self._first_reads[thread] for thread, count in self._last_reads.items()
                   if thread[2].startswith(prefix))

    def __enter__(self):
        log = self._work / "arbiter.log"
        with log.open("w") as file:
            self._arbiter = subprocess.Popen(
                [self._build / "bin/weft-arbiter", f"--scope=weft-{os.getpid()}-1", self._socket],
                stderr=file)
        while subprocess.run(self._weft("status"), capture_output=True, check=False).returncode:
            if self._arbiter.poll() is not None:
                raise ArbiterError(f"the arbiter did not start: {log.read_text()}")
            time.sleep(0.05)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        self._arbiter.terminate()
        self._arbiter.wait()

    def _weft(self, command):
        return [str(self._build / "bin/weft"), command, self._socket]

    def _cpus_by_pid(self):
        """The cores of each process that runs on the runtime."""
        status = json.loads(subprocess.check_output([*self._weft("status"), "--json"]))
        return {app["pid"]: app["cpus"] for app in status["apps"] if app["state"] != "unhosted"}

    def _compete_until_failure(self):
        try:
            self._compete()
        except subprocess.CalledProcessError:
            log = (self._work / "arbiter.log").read_text()
            self.failure = f"the arbiter stopped answering:\n{log[-2000:]}"

    def _compete(self):
        command = [*self._weft("run"), "--priority=0", f"--min_cores={os.cpu_count()}",
                   "memcached", "-u", "root", "-t", "1", "-s", self._work / "rival.sock"]
        while not self._stopping.wait(0.3):
            servers = self._cpus_by_pid()
            holders = {pid for pid, cpus in servers.items() if cpus}
            self.holders |= holders
            with subprocess.Popen(command) as rival:
                try:
                    for pid in servers:
                        self._count_reads(pid)
                    time.sleep(0.3)
                    self.takings += bool(holders and self._cpus_by_pid().get(rival.pid))
                finally:
                    rival.kill()

    def _count_reads(self, pid):
        try:
            for task in pathlib.Path(f"/proc/{pid}/task").iterdir():
                name = (task / "comm").read_text().strip()
                count = int(re.search(r"syscr: (\d+)", (task / "io").read_text())[1])
                self._first_reads.setdefault((pid, task.name, name), count)
                self._last_reads[pid, task.name, name] = count
        except OSError:
            pass  # It has ended.
