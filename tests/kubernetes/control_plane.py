"""etcd, the API server, the scheduler and the controller manager, as plain servers on loopback."""

import json
import secrets

from processes import eventually, free_ports, run

# QEMU forwards this address of the guest's network to the API server.
ADDRESS_IN_GUEST = "10.0.2.100"
USERS = {"admin": "system:masters", "system:node:localhost": "system:nodes"}


def start_control_plane(programs, folder, daemons):
    """Returns the API server's port. Leaves server.crt, kubeconfig and node.kubeconfig in the folder."""
    ports = free_ports("api", "etcd", "etcd_peer")
    key, certificate, kubeconfig = folder / "server.key", folder / "server.crt", folder / "kubeconfig"
    # One key serves the API, signs the tokens of service accounts, and is the kubelet's only client.
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=kubernetes", "-addext", f"subjectAltName=IP:127.0.0.1,IP:{ADDRESS_IN_GUEST}",
        "-keyout", key, "-out", certificate)
    tokens = {user: secrets.token_hex() for user in USERS}
    (folder / "tokens.csv").write_text(
        "".join(f"{tokens[user]},{user},{user},{group}\n" for user, group in USERS.items()))
    write_kubeconfig(kubeconfig, f"127.0.0.1:{ports['api']}", tokens["admin"])
    write_kubeconfig(folder / "node.kubeconfig", f"{ADDRESS_IN_GUEST}:443", tokens["system:node:localhost"])

    etcd = f"http://127.0.0.1:{ports['etcd']}"
    daemons.start("etcd", programs / "etcd", f"--data-dir={folder / 'etcd'}", "--unsafe-no-fsync",
                  f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}",
                  f"--listen-peer-urls=http://127.0.0.1:{ports['etcd_peer']}")
    daemons.start(
        "kube-apiserver", programs / "kube-apiserver", f"--etcd-servers={etcd}",
        "--bind-address=127.0.0.1", f"--secure-port={ports['api']}",
        f"--advertise-address={ADDRESS_IN_GUEST}", "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/24", "--allow-privileged",
        f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}",
        f"--token-auth-file={folder / 'tokens.csv'}", "--authorization-mode=Node,RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={certificate}", f"--service-account-signing-key-file={key}",
        f"--kubelet-client-certificate={certificate}", f"--kubelet-client-key={key}",
        "--kubelet-preferred-address-types=Hostname", "--disable-admission-plugins=TaintNodesByCondition")

    def is_ready():
        daemons.check()
        try:
            return run(programs / "kubectl", f"--kubeconfig={kubeconfig}", "get", "--raw=/readyz")
        except RuntimeError:
            return False

    eventually("the API server is ready", is_ready)
    client = [f"--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    daemons.start("kube-scheduler", programs / "kube-scheduler", *client)
    # Without the controller of the nodes' life cycle, a slow emulator does not get its pods evicted.
    daemons.start("kube-controller-manager", programs / "kube-controller-manager", *client,
                  f"--root-ca-file={certificate}",
                  "--controllers=daemonset,garbagecollector,namespace,root-ca-cert-publisher,serviceaccount")
    return ports["api"]


def write_kubeconfig(path, server, token):
    path.write_text(json.dumps({
        "clusters": [{"name": "test",
                      "cluster": {"server": f"https://{server}", "certificate-authority": "server.crt"}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }))
    path.chmod(0o600)
