# All the rights that `pvkeeper refresh` and `pvkeeper rollback` need.
# The chart's admission policy keeps this account from changing the spec.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ci
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: refresh-site
rules:
  - apiGroups: [pvkeeper.io]
    resources: [contentsyncs]
    resourceNames: [site]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: refresh-site
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: refresh-site}
subjects:
  - {kind: ServiceAccount, name: ci}
