{{- if .Values.recycler.enabled }}
{{- $args := include "pvkeeper.recyclerArgs" . | fromYamlArray }}
{{ include "pvkeeper.controller" (dict "root" . "component" "recycler" "values" .Values.recycler "args" $args) }}
---
# Scrub pods run under this account, which has no rights and gets no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pvkeeper.metadata" (dict "root" . "component" "scrub") | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
