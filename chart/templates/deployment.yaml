{{- range $index := until (int (include "karpenter-audit.deployments" .)) }}
{{- with $ }}
{{- $suffix := ternary "" (toString (add1 $index)) (eq $index 0) }}
{{- $selector := include "karpenter-audit.selector" . | fromYaml }}
{{- $claim := .Values.ledger.existingClaim | default (include "karpenter-audit.name" .) }}
{{- $name := include "karpenter-audit.name" . }}
{{- if $suffix }}
{{- $_ := set $selector "app.kubernetes.io/instance" (printf "%s-replica-%s" (trunc 50 .Release.Name) $suffix) }}
{{- $name = printf "%s-%s" $name $suffix }}
{{- $claim = $name }}
{{- end }}
{{- if and .Values.ledger.enabled (ne (toString .Values.ledger.checkStorage) "false") }}
{{- include "karpenter-audit.checkStorage" (dict "root" . "name" $claim "existing" (and (not $suffix) .Values.ledger.existingClaim)) }}
{{- end }}
{{- /* An upgrade restarts all Deployments at once, so each pod waits to stop until the one before it is watching again. */}}
{{- $wait := ternary (mul 90 $index) 0 (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "karpenter-audit.metadata" (dict "root" . "name" $suffix) | nindent 2 }}
spec:
  {{- if .Values.ledger.enabled }}
  replicas: {{ min 1 .Values.replicas }}
  strategy: {{ include "karpenter-audit.ledgerStrategy" (lookup "apps/v1" "Deployment" .Release.Namespace $name) }}
  {{- else }}
  replicas: {{ .Values.replicas }}
  {{- /* These are the defaults, but server-side apply can later remove only what it has set. */}}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}
  {{- end }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector (include "karpenter-audit.pods" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- /* Cluster Autoscaler would otherwise keep a node for the sake of its emptyDir. */}}
      {{- $evictable := ternary dict (dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "ledger") .Values.ledger.enabled }}
      {{- with merge (dict) (.Values.podAnnotations | default dict) $evictable }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "karpenter-audit.account" . }}
      # Service links would set KARPENTER_AUDIT_* variables, the prefix of the exporter's own settings.
      enableServiceLinks: false
      {{- with $wait }}
      terminationGracePeriodSeconds: {{ add . 30 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        {{- /* Otherwise each mount would open the ledger's file to the group. */}}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- /* A single replica is not spread, or each update would push it off the node that it prefers. */}}
      {{- if and (gt (int .Values.replicas) 1) .Values.topologySpreadConstraints }}
      {{- $ownPods := dict "matchLabels" (include "karpenter-audit.pods" . | fromYaml) }}
      topologySpreadConstraints:
        {{- range .Values.topologySpreadConstraints }}
        {{- set (deepCopy .) "labelSelector" (.labelSelector | default $ownPods) | list | toYaml | nindent 8 }}
        {{- end }}
      {{- end }}
      containers:
        - name: karpenter-audit
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            {{- if .Values.karpenter.url }}
            - {{ printf "--karpenter-url=%s" .Values.karpenter.url | quote }}
            {{- else }}
            - {{ printf "--karpenter-namespace=%s" .Values.karpenter.namespace | quote }}
            {{- end }}
            {{- with .Values.clusterName }}
            - {{ printf "--cluster-name=%s" . | replace "$" "$$" | quote }}
            {{- end }}
            - --drift-grace={{ .Values.driftGrace }}
            - --log-format={{ .Values.logFormat }}
            {{- if (.Values.workloads).enabled }}
            - --workloads
            {{- end }}
            - --data-dir=/data
            {{- with .Values.ledger.retention }}
            - --retention={{ . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: KARPENTER_AUDIT_LISTEN, value: ":9810"}
          ports:
            - {name: http, containerPort: 9810}
          {{- with $wait }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 6
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: ledger, mountPath: /data}
      volumes:
        - name: ledger
          {{- if .Values.ledger.enabled }}
          persistentVolumeClaim:
            claimName: {{ $claim }}
          {{- else }}
          {{- /* A pod that exceeds the limit is evicted. A full ledger is 200,000 rows of 2 kB, and 0.3 kB more for each pod of a row. */}}
          emptyDir: {sizeLimit: {{ if (.Values.workloads).enabled }}10Gi{{ else }}2Gi{{ end }}}
          {{- end }}
{{- end }}
{{- end }}
