# A stock memcached. Its only line for Weft is weft.io/cores. It may store more than its limit allows.
apiVersion: v1
kind: Pod
metadata:
  name: cache
spec:
  hostNetwork: true
  automountServiceAccountToken: false
  # The tests do not wait this long, so they notice if SIGTERM does not end it.
  terminationGracePeriodSeconds: 900
  securityContext:
    runAsUser: 11211
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: memcached
      image: localhost/servers:stock
      command: [memcached, --port=$memcached, --threads=2, --memory-limit=512]
      resources:
        limits:
          memory: 48Mi
          weft.io/cores: 1
      readinessProbe:
        exec:
          command: [sh, -c, grep Cpus_allowed_list /proc/self/status >>/tmp/probes]
        periodSeconds: 20
        timeoutSeconds: 120
