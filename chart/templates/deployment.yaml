{{- if and .Values.ledger.enabled (gt (int .Values.replicas) 1) }}
{{- fail "ledger.enabled needs replicas: 1, because replicas cannot share a ledger" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "karpenter-audit.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.ledger.enabled }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "karpenter-audit.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) (include "karpenter-audit.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "karpenter-audit.account" . }}
      # Kubernetes would otherwise set variables that begin like our own.
      enableServiceLinks: false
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
            claimName: {{ .Values.ledger.existingClaim | default (include "karpenter-audit.name" .) }}
          {{- end }}
