# A stock nginx. Its worker processes share the two cores. autoscaler.yaml scales it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nginx
spec:
  selector:
    matchLabels: {app: nginx}
  template:
    metadata:
      labels: {app: nginx}
    spec:
      # A new replica helps most on a node that has cores to spare.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: nginx}
      containers:
        - name: nginx
          image: nginx:stable
          # The image's configuration starts a worker for each CPU of the node.
          command: [sh, -c]
          args:
            - >-
              sed 's/^worker_processes.*/worker_processes 2;/' /etc/nginx/nginx.conf >/etc/nginx/two.conf &&
              exec nginx -c /etc/nginx/two.conf -g 'daemon off;'
          ports:
            - containerPort: 80
          env:
            - name: WEFT_PRIORITY
              value: "3"
          resources:
            requests:
              cpu: 500m
            limits:
              memory: 256Mi
              weft.io/cores: 2
