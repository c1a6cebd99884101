#!/usr/bin/python3
"""The Helm chart as Helm renders it, the arbiter's first process, and the examples."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import yaml

FOLDER = Path(__file__).resolve().parents[2] / "integrations/kubernetes"
BUILD = Path(os.environ["WEFT_BUILD_DIR"])
HELM = BUILD / "kubernetes/programs/bin/helm"
PROMTOOL = BUILD / "promtool/promtool"


def run(*command, text=""):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def helm(*flags, values=""):
    return run(HELM, "template", "weft", FOLDER / "chart", "--values=-", *flags, text=values)


class Chart(unittest.TestCase):
    def render(self, *flags, values=""):
        result = helm(*flags, values=values)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.objects = {item["kind"]: item for item in yaml.safe_load_all(result.stdout)}
        self.pod = self.objects["DaemonSet"]["spec"]["template"]
        self.containers = {item["name"]: item for item in self.pod["spec"]["containers"]}

    def config(self):
        """The arbiter's configuration, as the arbiter understands it."""
        with tempfile.NamedTemporaryFile("w") as file:
            print(self.objects["ConfigMap"]["data"]["arbiter.toml"], file=file, flush=True)
            result = run(BUILD / "bin/weft-arbiter", "--check_config", f"--config={file.name}")
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_has_wefts_version(self):
        chart = yaml.safe_load((FOLDER / "chart/Chart.yaml").read_text())
        self.assertEqual({chart["version"], chart["appVersion"]}, {os.environ["WEFT_VERSION"]})

    def test_has_few_privileges_and_no_rights_on_the_api_server(self):
        self.render()
        self.assertEqual(set(self.objects), {"ConfigMap", "DaemonSet"})
        self.assertIs(self.pod["spec"]["automountServiceAccountToken"], False)
        self.assertNotIn("hostNetwork", self.pod["spec"])
        self.assertEqual(set(self.containers), {"arbiter", "plugin", "metrics"})
        for name, container in self.containers.items():
            rights = container["securityContext"]
            self.assertNotIn("privileged", rights)
            self.assertTrue(rights["readOnlyRootFilesystem"])
            self.assertEqual(rights["capabilities"]["drop"], ["ALL"])
            self.assertEqual("add" in rights["capabilities"], name == "arbiter")
            self.assertEqual(container["image"], "localhost/weft:" + os.environ["WEFT_VERSION"])
        user = self.containers["metrics"]["securityContext"]["runAsUser"]
        self.assertIn(f"monitor_users = [{user}]\n", self.config())
        self.assertIn("[containers]\nbest_priority = 1\nmax_cores = 0\n", self.config())

    def test_passes_its_values_on(self):
        self.render()
        checksum = self.pod["metadata"]["annotations"]["checksum/config"]
        self.render("--set=overcommit=1.5,bestPriority=0,arbiter.returnDelayMs=0", values="""
            image: {tag: 20261230}
            kubeletRoot: /data/kubelet/
            podLabels: {team: "yes", app.kubernetes.io/name: other}
            arbiter: {releaseTimeoutMs: 60000, steerInterrupts: true}
            metrics: {address: "[::]", port: 2000, podMonitor: {enabled: true}}""")
        self.assertNotEqual(self.pod["metadata"]["annotations"]["checksum/config"], checksum)
        self.assertIn("release_timeout_ms = 60000\nreturn_delay_ms = 0\nsteer_interrupts = true\n",
                      self.config())
        self.assertTrue(self.containers["arbiter"]["securityContext"]["privileged"])
        self.assertEqual(self.containers["plugin"]["image"], "localhost/weft:20261230")
        self.assertLessEqual({"--overcommit=1.5", "--best_priority=0"},
                             set(self.containers["plugin"]["command"]))
        self.assertIn("--address=[::]:2000", self.containers["metrics"]["command"])
        self.assertIn('"/data/kubelet/pod-resources"', json.dumps(self.pod["spec"]["volumes"]))
        self.assertEqual(self.pod["metadata"]["labels"]["team"], "yes")
        for kind in "DaemonSet", "PodMonitor":
            self.assertLessEqual(self.objects[kind]["spec"]["selector"]["matchLabels"].items(),
                                 self.pod["metadata"]["labels"].items())
        self.assertTrue(self.objects["PodMonitor"]["spec"]["podMetricsEndpoints"][0]["honorLabels"])

    def test_takes_reserved_cpus_in_every_form(self):
        for value, flag in ("0", "0"), ("[0, 1]", "0,1"), ('"0-1, 8"', "0-1,8"):
            self.render("--set=metrics.enabled=false", values=f"arbiter: {{reservedCpus: {value}}}")
            self.assertIn(f"--reserved_cpus={flag}", self.containers["plugin"]["command"])
            self.assertIn('reserved_cpus = "0', self.config())
            self.assertNotIn("monitor_users", self.config())

    def test_names_a_bad_value(self):
        bad = {"overcomit": "2", "overcommit": "0.5", "bestPriority": "8", "kubeletRoot": "here",
               "arbiter.reservedCpus": "all", "metrics.port": "80", "maxUnavailable": "0"}
        result = helm(*(f"--set={key}={value}" for key, value in bad.items()))
        self.assertNotEqual(result.returncode, 0)
        for key in bad:
            self.assertIn(key.split(".")[-1], result.stderr)


class RunArbiter(unittest.TestCase):
    """What the script does once it is confined. A shell script stands in for the arbiter."""

    def start(self, behaviour):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        arbiter = Path(folder, "weft-arbiter")
        arbiter.write_text(f"""#!/bin/sh
            trap 'echo stopping; sleep 0.05; echo stopped; exit 0' TERM
            echo "$@"
            [ "$2" = --restore ] || {behaviour}""")
        arbiter.chmod(0o755)
        return self.enterContext(subprocess.Popen(
            [FOLDER / "run-arbiter", "--confined", "--config=x"], stdout=subprocess.PIPE, text=True,
            stderr=subprocess.DEVNULL, env={"PATH": f"{folder}:{os.environ['PATH']}"}))

    def test_passes_a_stop_on_and_waits(self):
        script = self.start("for i in $(seq 3000); do sleep 0.01; done")
        self.assertEqual(script.stdout.readline(), "--machine --config=x\n")
        script.send_signal(signal.SIGTERM)
        self.assertEqual(script.stdout.read(), "stopping\nstopped\n")
        self.assertEqual(script.wait(), 0)

    def test_restores_after_a_crash(self):
        script = self.start("kill -KILL $$")
        self.assertEqual(script.stdout.readlines()[1:], ["--machine --restore --config=x\n"])
        self.assertEqual(script.wait(), 128 + signal.SIGKILL)


class Examples(unittest.TestCase):
    def test_each_server_asks_for_cores_and_has_no_cpu_limit(self):
        for name in "memcached", "redis", "nginx":
            example = yaml.safe_load((FOLDER / f"examples/{name}.yaml").read_text())
            limits = example["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]
            self.assertEqual(set(limits), {"memory", "weft.io/cores"})

    def test_autoscaler_adds_replicas_only_while_demand_stays_above_the_grants(self):
        scaler = yaml.safe_load((FOLDER / "examples/autoscaler.yaml").read_text())
        query = scaler["spec"]["triggers"][0]["metadata"]["query"]
        one, two = "nginx-7d9c8-abcde", "nginx-7d9c8-fghij"
        # The factor after ten minutes, and each process's pod, demand and grants at every 15 s.
        cases = {
            "short for good": (1.5, [(one, "3x40", "2x40")]),
            "far short": (2, [(one, "8x40", "2x40")]),
            "on a node with no core to spare": (2, [(one, "1x40", "0x40")]),
            "short in one of two pods": (1.25, [(one, "3x40", "2x40"), (two, "2x40", "2x40")]),
            "short across a reload": (1.5, [(one, "3x29 stale", "2x29 stale"),
                                            (one, "_x30 3x10", "_x30 2x10")]),
            "a burst of two minutes": (1, [(one, "2x32 8x7", "2x40")]),
            "relieved two minutes ago": (1, [(one, "4x32 2x7", "2x40")]),
            "busy and served": (1, [(one, "1x40", "1x40"), (one, "1x40", "1x40")]),
            "one of two pods idle": (0.5, [(one, "1x40", "1x40"), (two, "0x40", "0x40")]),
            "idle": (0, [(one, "0x40", "0x40")]),
            "only another workload": (None, [("nginx-cache-7d9c8-abcde", "4x40", "1x40")]),
        }
        tests = [{
            "name": name,
            "interval": "15s",
            "input_series": [
                {"series": f'{metric}{{namespace="default", pod="{pod}", pid="{pid}"}}',
                 "values": values}
                for pid, (pod, demand, granted) in enumerate(processes)
                for metric, values in (("weft_app_demand_cores", demand),
                                       ("weft_app_granted_cores", granted))],
            "promql_expr_test": [{
                "expr": query, "eval_time": "10m",
                "exp_samples": [] if factor is None else [{"labels": "{}", "value": factor}]}],
        } for name, (factor, processes) in cases.items()]
        with tempfile.NamedTemporaryFile("w") as file:
            print(json.dumps({"tests": tests}), file=file, flush=True)
            result = run(PROMTOOL, "test", "rules", file.name)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)


if __name__ == "__main__":
    for tool in HELM, PROMTOOL:
        if not tool.exists():
            print(f"skipped: {tool} has not been fetched")
            sys.exit(1 if os.environ.get("CI") else 77)
    unittest.main()
