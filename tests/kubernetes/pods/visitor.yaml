# It has asked for cores, runs as root, and has Weft's own tools. It and its container are named as the
# cache is, in another namespace.
apiVersion: v1
kind: Pod
metadata:
  name: cache
  namespace: shop
spec:
  hostNetwork: true
  automountServiceAccountToken: false
  restartPolicy: Never
  containers:
    - name: memcached
      image: $weft_image
      command:
        - sh
        - -c
        - |
          weft status --json
          weft off default/cache 2>/dev/null || echo "refused by name"
          weft off $cache_pid 2>/dev/null || echo "refused by number"
          echo 2>/dev/null >/run/weft/file || echo "cannot write"
      resources:
        limits: {weft.io/cores: 1}
