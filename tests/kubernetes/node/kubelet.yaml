apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
makeIPTablesUtilChains: false
resolvConf: ""
clusterDNS: [10.96.0.10]
# Only the API server has a certificate of this authority.
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: false}
  x509: {clientCAFile: /srv/node/server.crt}
authorization: {mode: AlwaysAllow}
# The disk is small, and there is no registry from which to pull an image again.
evictionHard: {memory.available: 10Mi}
imageGCHighThresholdPercent: 100
# Measuring each container's files is slow under emulation.
localStorageCapacityIsolation: false
