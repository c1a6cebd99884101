apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "weft.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "weft.selector" . | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # A node can have only one arbiter, so the old pod ends before the new one starts.
      maxSurge: 0
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      labels:
        {{- merge (include "weft.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: arbiter
        # A new configuration replaces the pods.
        checksum/config: {{ include "weft.arbiterConfig" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      # Nothing here talks to the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The arbiter moves and schedules the threads of other pods.
      hostPID: true
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: arbiter
          {{- include "weft.image" . | nindent 10 }}
          command:
            - run-arbiter
            - --allocations=/var/lib/weft/allocations
            - --config=/etc/weft/arbiter.toml
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- if .Values.arbiter.steerInterrupts }}
            privileged: true
            {{- else }}
            capabilities:
              drop: [ALL]
              add:
                # To schedule other users' threads, and to make cgroups inside theirs.
                - SYS_NICE
                - DAC_OVERRIDE
                # The arbiter gives up the rest before it starts. It needs these to enter the node's
                # cgroup namespace, and to give them up.
                - SYS_ADMIN
                - SYS_PTRACE
                - SETPCAP
                # `weft doctor` asks the node's runc for its version.
                - SYS_CHROOT
            # The runtimes' own profiles keep a container away from the node's processes.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            {{- end }}
          startupProbe:
            exec: {command: [weft, status]}
            periodSeconds: 3
            timeoutSeconds: 20
            failureThreshold: 40
          # This stands in for systemd's watchdog.
          livenessProbe:
            exec: {command: [weft, status]}
            periodSeconds: 20
            timeoutSeconds: 20
            failureThreshold: 3
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ .Values.arbiter.resources | default dict | toJson }}
          volumeMounts:
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: run, mountPath: /run/weft}
            - {name: allocations, mountPath: /var/lib/weft/allocations}
            - {name: config, mountPath: /etc/weft, readOnly: true}

        - name: plugin
          {{- include "weft.image" . | nindent 10 }}
          command:
            - weft-device-plugin
            - --namespace=$(POD_NAMESPACE)
            - --pod=$(POD_NAME)
            - --overcommit={{ .Values.overcommit }}
            - --best_priority={{ int .Values.bestPriority }}
            - --reserved_cpus={{ include "weft.reservedCpus" . }}
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          securityContext:
            # The kubelet's sockets are root's.
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seLinuxOptions: {type: spc_t}
          # The plugin keeps its socket only while a kubelet accepts it.
          startupProbe:
            exec: {command: [sh, -c, test -S /var/lib/kubelet/device-plugins/weft.sock]}
            periodSeconds: 3
            timeoutSeconds: 20
            failureThreshold: 40
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ .Values.plugin.resources | default dict | toJson }}
          volumeMounts:
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: allocations, mountPath: /var/lib/weft/allocations}
        {{- if .Values.metrics.enabled }}

        - name: metrics
          {{- include "weft.image" . | nindent 10 }}
          command:
            - weft
            - metrics
            - {{ printf "--address=%s:%d" .Values.metrics.address (int .Values.metrics.port) | quote }}
          ports:
            - {name: metrics, containerPort: {{ int .Values.metrics.port }}}
          securityContext:
            runAsUser: {{ include "weft.metricsUser" . }}
            runAsGroup: {{ include "weft.metricsUser" . }}
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seLinuxOptions: {type: spc_t}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ .Values.metrics.resources | default dict | toJson }}
          volumeMounts:
            - {name: run, mountPath: /run/weft, readOnly: true}
        {{- end }}

      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # The arbiter's journal is here, so that the next pod can undo what a killed one left. Its
        # lock also keeps this arbiter from running beside the node's own weft-arbiter.service.
        - name: run
          hostPath: {path: /run/weft, type: DirectoryOrCreate}
        - name: allocations
          hostPath: {path: /var/lib/weft/allocations, type: DirectoryOrCreate}
        # The kubelet uses this path whatever its --root-dir is.
        - name: device-plugins
          hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}
        - name: pod-resources
          hostPath:
            path: {{ printf "%s/pod-resources" .Values.kubeletRoot | clean | quote }}
            type: Directory
        - name: config
          configMap:
            name: {{ .Release.Name | quote }}
