{{- if .Values.metrics.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "pvkeeper.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (include "pvkeeper.labels" . | fromYaml) (.Values.metrics.podMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pvkeeper
      app.kubernetes.io/instance: {{ .Release.Name }}
  podMetricsEndpoints:
    # A ContentSync's own namespace label must win over that of the controller's pod.
    - {port: metrics, honorLabels: true}
{{- end }}
