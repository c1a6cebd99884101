#!/usr/bin/env python3
"""A Kubernetes cluster of one emulated node, for the tests or to try things by hand.

  cluster.py BUILD_FOLDER up            Starts one, which lasts until you interrupt it, or for two hours
  cluster.py BUILD_FOLDER node SCRIPT   Runs a shell script on its node
  cluster.py BUILD_FOLDER import TAR    Gives its node an image
"""

import contextlib
import json
import shutil
import signal
import ssl
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

from control_plane import start_control_plane
from node import run_on_node, start_node
from processes import Daemons, eventually, run


class Cluster:
    """A client of the running cluster whose keys and sockets are in `folder`."""

    def __init__(self, build, folder):
        self.programs = build / "kubernetes/programs/bin"
        self.folder = folder
        self.ports = json.loads((folder / "ports.json").read_text())
        config = json.loads((folder / "kubeconfig").read_text())
        self.server = config["clusters"][0]["cluster"]["server"]
        self.token = config["users"][0]["user"]["token"]
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=folder / "server.crt")))

    def get(self, path):
        """Returns an object of the core API, or None. For polling, this is much cheaper than kubectl."""
        request = urllib.request.Request(f"{self.server}/api/v1/{path}",
                                         headers={"Authorization": f"Bearer {self.token}"})
        try:
            with self.opener.open(request, timeout=120) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            if error.code == 404:
                return None
            raise

    def kubectl(self, *arguments, stdin=None):
        return run(self.programs / "kubectl", f"--kubeconfig={self.folder / 'kubeconfig'}",
                   f"--cache-dir={self.folder / 'cache'}", *arguments, stdin=stdin)

    def helm(self, *arguments):
        return run("env", f"HOME={self.folder}", self.programs / "helm",
                   f"--kubeconfig={self.folder / 'kubeconfig'}", *arguments, timeout=600)

    def on_node(self, script, stdin=b""):
        return run_on_node(self.folder, script, stdin)

    def import_image(self, archive):
        self.on_node(": >/tmp/image.tar")
        with open(archive, "rb") as source:
            while part := source.read(1 << 20):
                self.on_node("cat >>/tmp/image.tar", part)
        return self.on_node("ctr -n k8s.io images import /tmp/image.tar; rm /tmp/image.tar")


@contextlib.contextmanager
def new_cluster(build, lifetime):
    """Yields a Cluster whose node is ready. Its logs stay in BUILD_FOLDER/kubernetes/logs."""
    logs = build / "kubernetes/logs"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="weft-cluster-") as name:
        folder = Path(name)
        daemons = Daemons(logs, lifetime)
        try:
            api_port = start_control_plane(build / "kubernetes/programs/bin", folder, daemons)
            start_node(build, folder, api_port, daemons)
            cluster = Cluster(build, folder)

            def node_is_ready():
                daemons.check()
                node = cluster.get("nodes/localhost")
                return node and any(condition["type"] == "Ready" and condition["status"] == "True"
                                    for condition in node["status"].get("conditions", []))

            eventually("the node is ready", node_is_ready, timeout=600)
            yield cluster
        finally:
            daemons.stop()


def main():
    match sys.argv[1:]:
        case [build, "up"]:
            build = Path(build).resolve()
            link = build / "kubernetes/running"
            with contextlib.suppress(KeyboardInterrupt), new_cluster(build, lifetime=7200) as cluster:
                link.unlink(missing_ok=True)
                link.symlink_to(cluster.folder)
                print(f"export KUBECONFIG={link / 'kubeconfig'} PATH={cluster.programs}:$PATH", flush=True)
                time.sleep(7200)
        case [build, "node", script]:
            print(running_cluster(Path(build).resolve()).on_node(script), end="")
        case [build, "import", archive]:
            print(running_cluster(Path(build).resolve()).import_image(archive), end="")
        case _:
            sys.exit(__doc__)


def running_cluster(build):
    """Returns the cluster that `cluster.py BUILD_FOLDER up` has started."""
    link = build / "kubernetes/running"
    if not link.exists():
        raise RuntimeError(f"no cluster is running; start one with: cluster.py {build} up")
    return Cluster(build, link.resolve())


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(str(error))
