"""The cluster's one node: the kubelet and containerd in a QEMU guest."""

import base64
import json
import os
import secrets
import shutil
import socket
import time
from pathlib import Path

from control_plane import ADDRESS_IN_GUEST
from processes import free_ports, run

HERE = Path(__file__).resolve().parent
# The arbiter reserves the first, and can grant two.
CPUS = {0, 1, 2}


def start_node(build, folder, api_port, daemons):
    """Boots the guest. The ports in ports.json lead from loopback to the same ports of the node."""
    files = folder / "files/srv/node"
    programs = build / "kubernetes/programs"
    shutil.copytree(HERE / "node", files)
    runc = [] if os.environ.get("WEFT_NODE_OLD_RUNC") else ["bin/runc", "lib/libseccomp.so.2"]
    for name in "bin/kubelet", *runc:
        run("install", "-D", programs / name, folder / "files/usr/local" / name)
    shutil.copy(folder / "server.crt", files)
    shutil.copy(folder / "node.kubeconfig", files / "kubeconfig")
    shutil.copy(build / "kubernetes/weft.tar", files)
    run(HERE.parent / "guest/build-server-image", files / "servers.tar")

    ports = free_ports("kubelet", "memcached", "redis", "nginx")
    (folder / "ports.json").write_text(json.dumps(ports))
    # The guest can reach nothing but the API server.
    network = ["user,id=net,restrict=on,ipv6=off",
               f"guestfwd=tcp:{ADDRESS_IN_GUEST}:443-cmd:socat - TCP:127.0.0.1:{api_port}",
               *(f"hostfwd=tcp:127.0.0.1:{port}-:{port}" for port in ports.values())]
    daemons.start(
        "guest", "env", f"WEFT_GUEST_TIMEOUT={daemons.lifetime}", HERE.parent / "guest/boot-guest",
        build / "guest", os.environ.get("WEFT_NODE_KERNEL", "6.1"), "v2", folder / "files",
        f"/srv/node/start {ports['kubelet']}", "-m", "2G", "-smp", len(CPUS),
        "-global", "max-x86_64-cpu.avx2=off",
        "-netdev", ",".join(network), "-device", "virtio-net-pci,netdev=net,romfile=",
        "-chardev", f"socket,id=agent,path={folder / 'agent.sock'},server=on,wait=off",
        "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent")


def run_on_node(folder, script, stdin=b"", timeout=240):
    """Runs a bash script as root in the guest, and returns its output. Raises an error if it fails."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout)
        connection.connect(str(folder / "agent.sock"))
        replies = connection.makefile()

        def ask(command, arguments):
            request = {"execute": command, "arguments": arguments, "id": secrets.token_hex(4)}
            connection.sendall(json.dumps(request).encode() + b"\n")
            # A reply may be left over from a client that was interrupted.
            while (reply := json.loads(replies.readline())).get("id") != request["id"]:
                pass
            if "error" in reply:
                raise RuntimeError(f"the guest's agent refused {command}: {reply['error']}")
            return reply["return"]

        arguments = {"path": "timeout", "arg": [str(timeout), "bash", "-euc", script], "capture-output": True}
        if stdin:
            arguments["input-data"] = base64.b64encode(stdin).decode()
        process = ask("guest-exec", arguments)
        while not (status := ask("guest-exec-status", process))["exited"]:
            time.sleep(0.2)
    output, errors = (base64.b64decode(status.get(name, "")).decode(errors="replace")
                      for name in ("out-data", "err-data"))
    if status.get("exitcode") != 0:
        raise RuntimeError(f"on the node, this failed:\n{script}\n{output}{errors}")
    return output
