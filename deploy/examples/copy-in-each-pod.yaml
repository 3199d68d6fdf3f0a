# No shared volume, so nothing attaches: each pod fetches its own copy as it starts.
# Give each build its own prefix, and all replicas are equal and a rollback works:
#   pvkeeper refresh site --source s3://frontend/builds/2 --wait
#
# Change the source and pvkeeper's image, and create the Secret as in shared-volume.yaml.
apiVersion: pvkeeper.io/v1alpha1
kind: ContentSync
metadata:
  name: site
spec:
  source:
    url: s3://frontend/builds/1
    endpoint: http://minio.storage:9000 # Leave it out for AWS, here and below.
    secretRef: {name: bucket-keys}
  restart:
    - {kind: Deployment, name: frontend}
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
      initContainers:
        - name: fetch
          image: registry.example/pvkeeper:1.0
          args: [sync, --endpoint=http://minio.storage:9000, --no-state, --, $(SOURCE), /site]
          env:
            # The ContentSync sets this. The very first pods fail without it, and are replaced within seconds.
            # Don't write it into the template yourself: each `kubectl apply` would put the old source back.
            - name: SOURCE
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['source.pvkeeper.io/site']"}
          envFrom:
            - secretRef: {name: bucket-keys}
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
