# Replaces this hook, the Cloud SDK in the frontend's image, and `kubectl rollout restart` in CI:
#
#   lifecycle:
#     postStart:
#       exec:
#         command: [gsutil, -m, rsync, -r, gs://frontend/site, /usr/share/nginx/html]
#
# nginx now starts only once its copy is whole, and pods restart only when the content has changed.
# Change the source and pvkeeper's image. Both pods read the bucket through Workload Identity.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: frontend
---
apiVersion: pvkeeper.io/v1alpha1
kind: ContentSync
metadata:
  name: site
spec:
  source:
    url: gs://frontend/site
  schedule: "@hourly"
  restart:
    - {kind: Deployment, name: frontend}
  pod:
    serviceAccountName: frontend
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: frontend
spec:
  replicas: 2
  selector:
    matchLabels: {app: frontend}
  template:
    metadata:
      labels: {app: frontend}
    spec:
      serviceAccountName: frontend
      initContainers:
        - name: fetch
          image: registry.example/pvkeeper:1.0
          args: [sync, --no-state, gs://frontend/site, /site]
          volumeMounts:
            - {name: site, mountPath: /site}
      containers:
        - name: nginx
          image: nginx:stable
          volumeMounts:
            - {name: site, mountPath: /usr/share/nginx/html, readOnly: true}
          readinessProbe:
            httpGet: {path: /index.html, port: 80}
            periodSeconds: 1
            timeoutSeconds: 5
      volumes:
        - name: site
          emptyDir: {}
