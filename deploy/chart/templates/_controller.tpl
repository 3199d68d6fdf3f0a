{{/*
One controller: its service account, the right to its lease, and its Deployment.
Takes a dict with root, component, values (the component's own) and args.
*/}}
{{- define "pvkeeper.controller" -}}
{{- $lease := dict "root" .root "component" (printf "%s-lease" .component) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pvkeeper.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "pvkeeper.metadata" $lease | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [pvkeeper-{{ .component }}]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "pvkeeper.metadata" $lease | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "pvkeeper.name" $lease }}}
subjects:
  {{- include "pvkeeper.subjects" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pvkeeper.metadata" . | nindent 2 }}
spec:
  replicas: {{ .values.replicas }}
  selector:
    matchLabels:
      {{- include "pvkeeper.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "pvkeeper.selector" . | fromYaml) (.values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "pvkeeper.podSpec" . | nindent 6 }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            timeoutSeconds: 5
{{- end -}}

{{/* A controller's pod. It ends inside the container, so that the caller can add to that. */}}
{{- define "pvkeeper.podSpec" -}}
serviceAccountName: {{ include "pvkeeper.name" . }}
securityContext:
  {{- toYaml .root.Values.podSecurityContext | nindent 2 }}
{{- with .root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick .values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
containers:
  - name: controller
    image: {{ include "pvkeeper.image" .root | quote }}
    imagePullPolicy: {{ .root.Values.image.pullPolicy }}
    args:
      - controller
      - {{ .component }}
      - --image={{ include "pvkeeper.image" .root }}
      - --image-pull-policy={{ .root.Values.image.pullPolicy }}
      - --log-level={{ .root.Values.logLevel }}
      {{- range .args }}
      - {{ replace "$" "$$" . | quote }}
      {{- end }}
      {{- range .values.extraArgs }}
      - {{ quote . }}
      {{- end }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    resources:
      {{- toYaml .values.resources | nindent 6 }}
{{- end -}}
