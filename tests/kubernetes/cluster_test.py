#!/usr/bin/env python3
"""cluster_test.py BUILD_FOLDER [--running] [UNITTEST_ARGUMENT...]

Installs the chart in a new cluster, and follows a cache through its life there. A boot takes long, so
the tests share one: they run in the order of their numbers, and each starts from what the one before
it has left. With --running they use the cluster of `cluster.py BUILD_FOLDER up`.
"""

import contextlib
import json
import os
import re
import string
import sys
import time
import unittest
from pathlib import Path

import observe
from cluster import new_cluster, running_cluster
from load import Load, answers, fill_memcached
from node import CPUS
from processes import eventually

HERE = Path(__file__).resolve().parent
INTEGRATION = HERE.parents[1] / "integrations/kubernetes"
HELM_RELEASE = ("weft", "--namespace=kube-system")
# A container's namespace, pod and name.
CACHE = ("default", "cache", "memcached")
REDIS = ("shop", "servers", "redis")
NGINX = ("shop", "servers", "nginx")
THROTTLED = ("shop", "servers", "throttled")
# What the build folder must hold, and the test that puts it there.
NEEDS = {"guest/stamp": "Guest.Image", "kubernetes/programs/stamp": "Kubernetes.Programs",
         "kubernetes/weft.tar": "Kubernetes.Image"}

cluster = None


def create(name, **values):
    manifest = string.Template((HERE / f"pods/{name}.yaml").read_text())
    cluster.kubectl("create", "--filename=-", stdin=manifest.safe_substitute(cluster.ports, **values))


def pod(namespace, name):
    return cluster.get(f"namespaces/{namespace}/pods/{name}")


def containers(of):
    return {container["name"]: container for container in of["status"].get("containerStatuses", [])}


def is_ready(of):
    return "deletionTimestamp" not in of["metadata"] and any(
        condition["type"] == "Ready" and condition["status"] == "True"
        for condition in of["status"].get("conditions", []))


def wefts_pods():
    return cluster.get("namespaces/kube-system/pods?labelSelector=app.kubernetes.io/name%3Dweft")["items"]


def wait_for_weft(condition=lambda _: True):
    """Returns the DaemonSet's pod, once that is ready and meets the condition."""
    return eventually("Weft's pod is ready",
                      lambda: [found for found in wefts_pods() if is_ready(found) and condition(found)], 600)[0]


def weft(*arguments):
    return cluster.kubectl("exec", "--namespace=kube-system", "daemonset/weft", "--", *arguments)


def offered_cores():
    return int(cluster.get("nodes/localhost")["status"]["allocatable"].get("weft.io/cores", 0))


def container_of(labels):
    return tuple(labels.get(label) for label in ("namespace", "pod", "container"))


def processes_of(container):
    status = observe.status(cluster)
    return [app for app in status["apps"] if container_of(app) == container] if status else []


def wait_for(container, what, condition):
    """Returns the status of one of the container's processes, once that meets the condition."""
    return eventually(f"{'/'.join(container)} {what}", lambda: list(filter(condition, processes_of(container))))[0]


def wait_until_hosted(container):
    return wait_for(container, "has worked on the runtime",
                    lambda app: app["state"] == "hosted" and app["counters"] and sum(app["counters"]["delays"]) > 0)


def load_on(server, **options):
    eventually(f"{server} is up", lambda: answers(server, cluster.ports[server]))
    return Load(server, cluster.ports[server], **options)


def wait_for_emptied_core():
    """Returns the cache's dedicated core, once the kernel allows one real-time thread there and no other."""
    def emptied_core():
        for app in processes_of(CACHE):
            if app["mode"] == "dedicated" and app["cpus"]:
                core, = app["cpus"]
                there = [thread for thread in observe.threads(cluster) if core in thread.cpus]
                if [(thread.pid, thread.cpus) for thread in there] == [(app["pid"], {core})]:
                    return app["protection"] == "real-time" and {core}
        return None

    core, = eventually("the cache has a core to itself", emptied_core)
    return core


def set_cache(*flags):
    """Changes the cache's settings. The command waits for only 5 s, and says so if the cache takes longer."""
    answer = cluster.on_node(f"{observe.IN_ARBITERS_CONTAINER} weft set default/cache {' '.join(flags)} 2>&1 || true")
    assert "is on" in answer or "the change stands" in answer, answer


@contextlib.contextmanager
def dedicated_core():
    """Yields a core that the cache has to itself. Afterwards it has a lent one.

    A core that polls can make the emulator ten times slower, so the cache is stopped meanwhile.
    """
    set_cache("--mode=dedicated", "--min_cores=1")
    core = wait_for_emptied_core()
    pid = processes_of(CACHE)[0]["pid"]
    cluster.on_node(f"kill -STOP {pid}")
    yield core
    cluster.on_node(f"kill -CONT {pid}")
    set_cache("--mode=lend")
    wait_for(CACHE, "has a lent core", lambda app: app["lent_cpus"] and app["protection"] == "real-time")


def snapshot():
    """Returns what Weft could change on the node, as lines."""
    lines = [f"{cgroup} {settings}" for cgroup, settings in observe.cgroups(cluster).items()]
    lines += [f"{thread.name} in {thread.cgroup}: CPUs {sorted(thread.cpus)}, policy {thread.policy}, nice {thread.nice}"
              for thread in observe.threads(cluster) if (thread.cpus, thread.policy, thread.nice) != (CPUS, 0, 0)]
    lines += cluster.on_node("""
        grep -H '' /proc/irq/*/smp_affinity_list /proc/sys/kernel/sched_rt_*
        find /run/systemd/system.control /etc/systemd/system.control -type f 2>/dev/null || true
        ls /var/lib/kubelet/device-plugins/*.sock
        pgrep -l weft || true""").splitlines()
    return sorted(lines)


def first_snapshot():
    return json.loads((cluster.folder / "before.json").read_text())


class CacheOnKubernetes(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        start = time.monotonic()
        self.addCleanup(lambda: print(f"{time.monotonic() - start:.0f} s ... ", end="", file=sys.stderr))

    def assert_becomes(self, read, expected):
        with contextlib.suppress(AssertionError):
            eventually("it is as expected", lambda: read() == expected, 60)
            return
        self.assertEqual(read(), expected)

    def test_01_the_chart_installs_and_the_node_offers_cores(self):
        (cluster.folder / "before.json").write_text(json.dumps(snapshot()))
        cluster.kubectl("create", "namespace", "shop")
        cluster.helm("install", *HELM_RELEASE, INTEGRATION / "chart")
        wait_for_weft()
        eventually("the node offers each grantable CPU twice", lambda: offered_cores() == 2 * (len(CPUS) - 1))
        self.assert_becomes(lambda: observe.status(cluster)["warnings"], [])

    def test_02_the_api_server_accepts_the_examples(self):
        # The autoscaler is a resource of KEDA's, which this cluster does not have.
        for name in "memcached", "redis", "nginx":
            cluster.kubectl("create", "--dry-run=server", "--validate=strict",
                            f"--filename={INTEGRATION / 'examples' / name}.yaml")

    def test_03_a_cache_beside_a_batch_pod_gains_a_core_under_load_and_returns_it(self):
        create("cache")
        create("batch")
        eventually("both pods are ready", lambda: all(is_ready(pod("default", name)) for name in ("cache", "batch")))
        idle = wait_for(CACHE, "holds no core", lambda app: app["state"] == "hosted" and not app["cpus"])
        self.assertEqual((idle["mode"], idle["settings"]["min_cores"]), ("auto", 0))

        with load_on("memcached", depth=100) as load:
            busy = wait_for(CACHE, "holds a core", lambda app: app["cpus"])
            self.assertEqual(len(busy["cpus"]), 1)
            eventually("the kernel has a real-time thread of the cache on one CPU", lambda: any(
                thread.pid == busy["pid"] and thread.policy == os.SCHED_FIFO and len(thread.cpus) == 1
                for thread in observe.threads(cluster)))
            load.wait_for_replies()

        wait_for(CACHE, "has returned its core", lambda app: app["state"] == "hosted" and not app["cpus"])
        eventually("the batch pod may use every CPU", lambda: [CPUS] == [
            thread.cpus for thread in observe.threads(cluster)
            if containers(pod("default", "batch"))["job"]["containerID"].split("/")[-1] in thread.cgroup])

    def test_04_the_cache_is_killed_at_its_memory_limit_and_hosted_again(self):
        before = wait_until_hosted(CACHE)
        self.assertLess(fill_memcached(cluster.ports["memcached"], 96), 48)

        def restarted():
            container = containers(pod("default", "cache"))["memcached"]
            return container["restartCount"] == 1 and container["ready"]

        eventually("the cache has been restarted", restarted)
        # The pod's status may lack the earlier container's state, and containerd can miss the event
        # when systemd removes the cgroup. So this asks the kernel for the cause.
        self.assertIn(f"Memory cgroup out of memory: Killed process {before['pid']} ", cluster.on_node("dmesg"))
        with load_on("memcached", pause=0.2):
            self.assertNotEqual(wait_until_hosted(CACHE)["pid"], before["pid"])

    def test_05_other_pods_new_ones_and_probes_stay_off_a_dedicated_core(self):
        with dedicated_core() as core:
            before = processes_of(CACHE)[0]
            probes = f"/proc/{before['pid']}/root/tmp/probes"
            cluster.on_node(f"rm {probes}")
            create("bystander")
            eventually("the new pod is ready", lambda: is_ready(pod("default", "bystander")))
            logs = {"a probe": lambda: cluster.on_node(f"cat {probes} || true"),
                    "the new pod": lambda: cluster.kubectl("logs", "bystander")}
            for name, log in logs.items():
                seen = eventually(f"{name} has logged its CPUs", lambda: observe.logged_cpus(log()))
                self.assertNotIn(core, set.union(*seen), name)
            self.assertEqual(wait_for_emptied_core(), core)
            self.assertEqual(processes_of(CACHE)[0]["grants"], before["grants"], "the cache lost its core meanwhile")

    def test_06_redis_and_nginx_are_hosted_as_their_annotations_and_variables_say(self):
        create("servers")
        eventually("the pod is ready", lambda: is_ready(pod("shop", "servers")))
        with load_on("redis", pause=0.2), load_on("nginx", pause=0.2):
            for container, settings in (REDIS, ("lend", 3)), (NGINX, ("auto", 5)):
                app = wait_until_hosted(container)
                self.assertEqual((app["mode"], app["settings"]["priority"]), settings)

    def test_07_metrics_name_the_containers_that_asked_and_no_other(self):
        series = observe.metrics(cluster, wait_for_weft()["status"]["podIP"])
        granted = {container_of(labels): value for name, labels, value in series if name == "weft_app_granted_cores"}
        self.assertEqual(granted[CACHE], 1)
        self.assertLessEqual({CACHE, REDIS, NGINX},
                             {container_of(labels) for name, labels, _ in series if name == "weft_app_demand_cores"})
        self.assertEqual({container_of(labels) for name, labels, _ in series if name == "weft_unit_state"},
                         {CACHE, REDIS, NGINX, THROTTLED})

    def test_08_a_pod_that_did_not_ask_gets_nothing(self):
        self.assertEqual({container_of(app) for app in observe.status(cluster)["apps"]},
                         {CACHE, REDIS, NGINX, THROTTLED})
        identity = containers(pod("default", "bystander"))["memcached"]["containerID"].split("/")[-1]
        threads = [thread for thread in observe.threads(cluster) if identity in thread.cgroup]
        self.assertEqual({(thread.policy, thread.nice) for thread in threads}, {(0, 0)})
        cluster.on_node(f"test -S /proc/{threads[0].pid}/root/tmp/socket -a ! -e /proc/{threads[0].pid}/root/run/weft")
        cluster.kubectl("delete", "pod/bystander", "--wait=false")

    def test_09_doctor_explains_a_cpu_limit(self):
        app = wait_for(THROTTLED, "is refused cores", lambda app: app["state"] == "no-cores")
        self.assertIn("CPU limit", app["state_reason"])
        report = json.loads(weft("sh", "-c", "weft doctor --json || true"))
        self.assertEqual(report["failures"], 0, report)
        self.assertTrue(any("CPU limit" in finding["text"] and "shop/servers" in finding["text"]
                            for finding in report["findings"] if finding["level"] == "warning"), report)

    @contextlib.contextmanager
    def servers_unharmed(self):
        """Keeps the three servers under load. No request may be lost, and no container may restart."""
        def runs():
            return {(namespace, name, container["name"]): (container["containerID"], container["state"])
                    for namespace, name in (("default", "cache"), ("default", "batch"), ("shop", "servers"))
                    for container in containers(pod(namespace, name)).values()}

        before = runs()
        with contextlib.ExitStack() as stack:
            loads = [stack.enter_context(load_on(server, depth=depth, pause=pause))
                     for server, depth, pause in (("memcached", 4, 0.05), ("redis", 2, 0.3), ("nginx", 1, 0.3))]
            for load in loads:
                load.wait_for_replies()
            yield
            for load in loads:
                load.wait_for_replies()
        self.assertEqual(runs(), before)

    def wait_until_all_have_rejoined(self):
        wait_for(CACHE, "holds a core", lambda app: app["cpus"] and app["protection"] == "real-time")
        wait_until_hosted(REDIS)
        wait_until_hosted(NGINX)
        self.assert_becomes(lambda: observe.status(cluster)["warnings"], [])

    def test_10_the_servers_outlive_a_kill_of_the_arbiters_pod(self):
        uid = wait_for_weft()["metadata"]["uid"].replace("-", "_")
        with self.servers_unharmed():
            # SIGKILL reaches all of its processes at once, so none of them can clean up.
            cluster.on_node(f"echo 1 | tee /sys/fs/cgroup/kubepods.slice/*/*{uid}.slice/cgroup.kill")
            wait_for_weft(lambda found: all(container["restartCount"] for container in containers(found).values()))
            self.wait_until_all_have_rejoined()

    def test_11_the_servers_outlive_an_upgrade(self):
        old = wait_for_weft()
        cluster.on_node(f"ctr -n k8s.io images tag --force {old['spec']['containers'][0]['image']} localhost/weft:next")
        with self.servers_unharmed():
            cluster.helm("upgrade", *HELM_RELEASE, INTEGRATION / "chart", "--set=image.tag=next,overcommit=3")
            wait_for_weft(lambda found: found["metadata"]["uid"] != old["metadata"]["uid"])
            self.wait_until_all_have_rejoined()
        self.assertEqual(len(wefts_pods()), 1)
        eventually("the node offers the new number of cores", lambda: offered_cores() == 3 * (len(CPUS) - 1))

    def test_12_the_servers_outlive_a_restart_of_the_kubelet(self):
        before = containers(wait_for_weft())
        with self.servers_unharmed():
            cluster.on_node(""": >/var/log/kubelet.log; systemctl restart kubelet""")
            eventually("the plugin has registered again", lambda: cluster.on_node(
                "grep 'registration request.*weft.io/cores' /var/log/kubelet.log || true"))
            self.wait_until_all_have_rejoined()
        self.assertEqual({name: container["containerID"] for name, container in containers(wait_for_weft()).items()},
                         {name: container["containerID"] for name, container in before.items()})

    def test_13_a_new_pod_gets_an_allocation_and_cannot_pose_as_the_cache(self):
        eventually("the node offers cores", lambda: offered_cores() > 0)
        create("visitor", weft_image=wait_for_weft()["spec"]["containers"][0]["image"],
               cache_pid=processes_of(CACHE)[0]["pid"])
        eventually("the pod has ended", lambda: pod("shop", "cache")["status"]["phase"] in ("Succeeded", "Failed"))
        status, *attempts = cluster.kubectl("logs", "--namespace=shop", "cache").splitlines()
        self.assertEqual(json.loads(status)["apps"], [])
        self.assertEqual(attempts, ["refused by name", "refused by number", "cannot write"])
        self.assertTrue(processes_of(CACHE)[0]["settings"]["on"])
        cluster.kubectl("delete", "--namespace=shop", "pod/cache", "--timeout=240s")

    def test_14_hosted_pods_end_at_sigterm_and_their_allocations_with_them(self):
        cluster.kubectl("delete", "--namespace=shop", "pod/servers", "--timeout=240s")
        allocation = processes_of(CACHE)[0]["allocation"]
        eventually("only the cache has an allocation", lambda: [allocation, f"{allocation}.toml"] == cluster.on_node(
            "cd /var/lib/weft/allocations; ls -d pod-*").split())

    def test_15_the_cache_outlives_the_removal_of_the_chart(self):
        before = containers(pod("default", "cache"))["memcached"]
        with load_on("memcached", depth=4, pause=0.05) as load:
            set_cache("--mode=dedicated")
            wait_for_emptied_core()
            load.wait_for_replies()
            cluster.helm("uninstall", *HELM_RELEASE)
            eventually("Weft's pod has gone", lambda: not wefts_pods())
            load.wait_for_replies()

            # Only the cgroups of the pods and their containers are new, and those have no settings.
            self.assert_becomes(
                lambda: [line for line in snapshot() if not re.fullmatch(r"\S*-pod\S*\.(slice|scope) {}", line)],
                first_snapshot())
        self.assertEqual(containers(pod("default", "cache"))["memcached"]["state"], before["state"])
        eventually("the node offers no cores", lambda: offered_cores() == 0)

    def test_16_the_node_ends_as_it_began(self):
        cluster.kubectl("delete", "pod/cache", "pod/batch", "--timeout=240s")
        eventually("the kubelet has removed the pods' cgroups",
                   lambda: not any("-pod" in cgroup for cgroup in observe.cgroups(cluster)))
        self.assert_becomes(snapshot, first_snapshot())


def describe_cluster():
    """Prints what helps to explain a failure."""
    for describe in (
        lambda: cluster.kubectl("get", "pods,events", "--all-namespaces", "--output=wide"),
        lambda: cluster.kubectl("logs", "--namespace=kube-system", "daemonset/weft", "--all-containers", "--tail=60"),
        lambda: cluster.kubectl("logs", "cache", "--tail=20"),
        lambda: json.dumps(observe.status(cluster)),
        lambda: cluster.on_node("tail -n 20 /var/log/{kubelet,cri}.log; dmesg | tail -n 20"),
        lambda: "\n".join(dict.fromkeys(map(str, observe.threads(cluster)))),
    ):
        try:
            print(describe(), flush=True)
        except (OSError, RuntimeError) as error:
            print(error, flush=True)


def main():
    global cluster
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    build, arguments = Path(sys.argv[1]).resolve(), sys.argv[2:]
    for name, maker in NEEDS.items():
        if not (build / name).exists():
            print(f"cannot start a cluster: there is no {build / name}; the test {maker} says why", file=sys.stderr)
            return 1 if os.environ.get("CI") else 77
    with contextlib.ExitStack() as stack:
        if "--running" in arguments:
            arguments.remove("--running")
            cluster = running_cluster(build)
        else:
            cluster = stack.enter_context(new_cluster(build, lifetime=1700))
        result = unittest.main(argv=[sys.argv[0], *arguments], exit=False, verbosity=2, failfast=True).result
        if not result.wasSuccessful():
            describe_cluster()
    return 0 if result.wasSuccessful() and result.testsRun else 1


if __name__ == "__main__":
    sys.exit(main())
