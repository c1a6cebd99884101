# A stock Redis, whose mode and priority are set by annotations. Redis runs its commands on one
# thread, so it has a use for one core.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
      annotations:
        weft.io/mode: dedicated
        weft.io/priority: "2"
    spec:
      containers:
        - name: redis
          image: redis:7
          ports:
            - containerPort: 6379
          # Weft reads the variables. The kubelet fills them from the annotations.
          env:
            - name: WEFT_MODE
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['weft.io/mode']"}}
            - name: WEFT_PRIORITY
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['weft.io/priority']"}}
          resources:
            requests:
              cpu: 500m
            limits:
              memory: 256Mi
              weft.io/cores: 1
