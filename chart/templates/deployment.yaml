{{- range $index := until (int (include "karpenter-audit.deployments" .)) }}
{{- with $ }}
{{- $suffix := ternary "" (toString (add1 $index)) (eq $index 0) }}
{{- $selector := include "karpenter-audit.selector" . | fromYaml }}
{{- $claim := .Values.ledger.existingClaim | default (include "karpenter-audit.name" .) }}
{{- if $suffix }}
{{- $_ := set $selector "app.kubernetes.io/instance" (printf "%s-replica-%s" (trunc 50 .Release.Name) $suffix) }}
{{- $claim = printf "%s-%s" (include "karpenter-audit.name" .) $suffix }}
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
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector (include "karpenter-audit.pods" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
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
            {{- if .Values.ledger.enabled }}
            - --data-dir=/data
            - --retention={{ .Values.ledger.retention }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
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
          {{- if .Values.ledger.enabled }}
          volumeMounts:
            - {name: ledger, mountPath: /data}
      volumes:
        - name: ledger
          persistentVolumeClaim:
            claimName: {{ $claim }}
          {{- end }}
{{- end }}
{{- end }}
