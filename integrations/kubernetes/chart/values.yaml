# docs/kubernetes.md describes these values.

image:
  # The name that integrations/kubernetes/build-image gives the image.
  repository: localhost/weft
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# How many weft.io/cores a node offers for each CPU that it can grant. With 1, all of its pods can
# have their most cores at the same time.
overcommit: 2

# The best priority that a pod gets, from 0 (served first) to 7.
bestPriority: 1

# The arbiter's configuration; see docs/arbiter.md.
arbiter:
  # The CPUs that are never granted, as in "0-1,8". Empty means the lowest one.
  reservedCpus: ""
  releaseTimeoutMs: 10
  returnDelayMs: 5
  # This makes the arbiter's container privileged, since no other can write to /proc/irq.
  steerInterrupts: false
  # Give it no limits. An arbiter that is throttled or killed holds up every pod's cores.
  resources:
    requests: {cpu: 20m, memory: 32Mi}

plugin:
  resources:
    requests: {cpu: 5m, memory: 24Mi}

metrics:
  enabled: true
  # Use "[::]" in a cluster whose pods have IPv6 addresses.
  address: 0.0.0.0
  port: 19470
  resources:
    requests: {cpu: 5m, memory: 16Mi}
  # For the Prometheus Operator.
  podMonitor:
    enabled: false
    interval: 15s
    labels: {}

# The kubelet's --root-dir.
kubeletRoot: /var/lib/kubelet

priorityClassName: system-node-critical
podAnnotations: {}
podLabels: {}
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# A pod that asks for cores may tolerate any taint, so the arbiter does too.
tolerations:
  - operator: Exists
# How many nodes may be without an arbiter during an upgrade.
maxUnavailable: 1
