# One volume for all replicas, and no restart: nginx follows the link "current" on each request.
# This one polls an SFTP server.
#
# Change the storage class and the source, and create the Secret:
#   kubectl create secret generic sftp-keys --from-file=ssh-privatekey=id_ed25519 --from-file=known_hosts
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: site
spec:
  storageClassName: nfs
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: pvkeeper.io/v1alpha1
kind: ContentSync
metadata:
  name: site
spec:
  source:
    url: sftp://deploy@files.example.com/srv/site
    secretRef: {name: sftp-keys}
    exclude: ["**/*.filepart"]
    settle: 30s # People upload here at any time, so wait until they have stopped.
  schedule: "*/15 * * * *"
  claimName: site
  assets: ["assets/**"]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: frontend
data:
  nginx.conf: |
    user nginx;
    pid /tmp/nginx.pid;
    error_log stderr;
    events {}
    http {
      include /etc/nginx/*.types;
      access_log /dev/stdout;
      server {
        listen 80;
        root /srv/site/current;
      }
    }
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
      containers:
        - name: nginx
          image: nginx:stable
          volumeMounts:
            - {name: site, mountPath: /srv/site, readOnly: true}
            - {name: config, mountPath: /etc/nginx/nginx.conf, subPath: nginx.conf}
          readinessProbe:
            httpGet: {path: /index.html, port: 80}
            periodSeconds: 1
            timeoutSeconds: 5
      volumes:
        - name: site
          persistentVolumeClaim: {claimName: site}
        - name: config
          configMap: {name: frontend}
