# Several cases share this pod, since each pod is slow to start under emulation.
apiVersion: v1
kind: Pod
metadata:
  name: servers
  namespace: shop
  annotations:
    weft.io/mode: lend
    weft.io/priority: "3"
spec:
  hostNetwork: true
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 900
  containers:
    - name: redis
      image: localhost/servers:stock
      command: [redis-server, --port, "$redis", --protected-mode, "no", --save, "", --hz, "1"]
      env:
        - name: WEFT_MODE
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['weft.io/mode']"}}
        - name: WEFT_PRIORITY
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['weft.io/priority']"}}
      resources:
        limits: {weft.io/cores: 1}

    - name: nginx
      image: localhost/servers:stock
      command: [nginx, -c, /config/nginx.conf, -e, stderr]
      env:
        - {name: WEFT_PRIORITY, value: "5"}
        # The pod has no such annotation, so the variable is empty.
        - name: WEFT_MODE
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['absent']"}}
      resources:
        limits: {weft.io/cores: 1}
      volumeMounts:
        - {name: config, mountPath: /config}

    - name: throttled
      image: localhost/servers:stock
      command: [memcached, --user=nobody, --unix-socket=/tmp/socket, --threads=1]
      resources:
        requests: {cpu: 10m}
        limits: {cpu: 900m, weft.io/cores: 1}
  volumes:
    - name: config
      configMap: {name: nginx}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nginx
  namespace: shop
data:
  nginx.conf: |
    daemon off;
    pid /tmp/nginx.pid;
    worker_processes 2;
    events {}
    http {
      access_log off;
      keepalive_requests 1000000000;
      keepalive_timeout 1h;
      server {
        listen $nginx;
        return 200 $request_uri;
      }
    }
