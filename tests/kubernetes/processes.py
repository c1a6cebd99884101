"""Running programs and waiting for conditions, for the tests of Kubernetes."""

import socket
import subprocess
import time


def run(*command, stdin=None, timeout=300):
    """Returns the command's output. If it fails, the error has all that it printed."""
    words = [str(word) for word in command]
    result = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=timeout)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def eventually(what, condition, timeout=240):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s until {what}")
        time.sleep(0.5)
    return value


def free_ports(*names):
    """Returns a different free port of loopback for each name."""
    sockets = {name: socket.create_server(("127.0.0.1", 0)) for name in names}
    ports = {name: listener.getsockname()[1] for name, listener in sockets.items()}
    for listener in sockets.values():
        listener.close()
    return ports


class Daemons:
    """Background programs, each with a log. They end with this process, or else after `lifetime` seconds."""

    def __init__(self, logs, lifetime):
        self.logs = logs
        self.lifetime = lifetime
        self.processes = {}

    def start(self, name, *command):
        # timeout passes a signal on to all that the command has started.
        bounded = ["setpriv", "--pdeathsig=TERM", "timeout", "--kill-after=5", self.lifetime, *command]
        with open(self.logs / f"{name}.log", "w") as log:
            self.processes[name] = subprocess.Popen(
                [str(word) for word in bounded], stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def check(self):
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise RuntimeError(f"{name} has ended:\n{(self.logs / f'{name}.log').read_text()[-4000:]}")

    def stop(self):
        for process in reversed(self.processes.values()):
            process.terminate()
            process.wait()
