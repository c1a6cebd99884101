# Adds replicas to the Deployment of nginx.yaml while its demand for cores stays above what the
# nodes grant it. KEDA turns this into a HorizontalPodAutoscaler.
#
# Prometheus must scrape Weft with honorLabels, as the chart's PodMonitor does. Otherwise the labels
# namespace and pod name the arbiter's pod, and the query finds nothing.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: nginx
  namespace: default
spec:
  scaleTargetRef:
    name: nginx
  minReplicaCount: 1
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          # The query takes about this long to see what the last replicas did.
          stabilizationWindowSeconds: 120
          policies:
            - {type: Pods, value: 2, periodSeconds: 120}
        scaleDown:
          stabilizationWindowSeconds: 900
          policies:
            - {type: Pods, value: 1, periodSeconds: 300}
  triggers:
    - type: prometheus
      # The autoscaler multiplies the number of replicas by the query's result.
      metricType: Value
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        threshold: "1"
        # Without data, as while the arbiters are down, the replicas stay as they are.
        ignoreNullValues: "false"
        # The first part is demand over grants, if that was above 1.1 in each of the last five
        # minutes. Otherwise the second part applies. It is 1, which changes nothing, unless the
        # pods have wanted less than a core each for those five minutes.
        query: |
          clamp_max(min_over_time((
              sum(avg_over_time(weft_app_demand_cores{namespace="default", pod=~"nginx-[^-]+-[^-]+"}[1m]))
            /
              clamp_min(sum(avg_over_time(weft_app_granted_cores{namespace="default", pod=~"nginx-[^-]+-[^-]+"}[1m])), 0.5)
          )[5m:30s]), 2) > 1.1
          or
          clamp_max(max_over_time(avg(
            sum by (pod) (avg_over_time(weft_app_demand_cores{namespace="default", pod=~"nginx-[^-]+-[^-]+"}[1m]))
          )[5m:30s]), 1)
