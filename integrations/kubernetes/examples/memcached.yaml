# A stock memcached whose cores follow its load, up to two.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: memcached
spec:
  selector:
    matchLabels: {app: memcached}
  template:
    metadata:
      labels: {app: memcached}
    spec:
      containers:
        - name: memcached
          image: memcached:1.6
          args: [--memory-limit=192, --threads=4]
          ports:
            - containerPort: 11211
          resources:
            requests:
              cpu: 500m
            limits:
              memory: 256Mi
              weft.io/cores: 2
