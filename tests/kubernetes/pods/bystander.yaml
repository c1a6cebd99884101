# It has not asked for cores, and only copies what others are given. It first logs the CPUs that it may use.
apiVersion: v1
kind: Pod
metadata:
  name: bystander
spec:
  hostNetwork: true
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 900
  containers:
    - name: memcached
      image: localhost/servers:stock
      command: [sh, -c, 'grep Cpus_allowed_list /proc/self/status; exec "$@"', sh]
      args: [memcached, --user=nobody, --unix-socket=/tmp/socket, --threads=1]
      env:
        - {name: LD_PRELOAD, value: /run/weft/libweft-preload.so}
        - {name: WEFT_MIN_CORES, value: "1"}
