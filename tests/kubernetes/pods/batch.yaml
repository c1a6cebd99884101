# It always has work. The limit keeps it from taking most of the emulator's one thread.
apiVersion: v1
kind: Pod
metadata:
  name: batch
spec:
  hostNetwork: true
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 900
  containers:
    - name: job
      image: localhost/servers:stock
      command: [sh, -c, 'trap exit TERM; while :; do :; done']
      resources:
        limits:
          cpu: 50m
