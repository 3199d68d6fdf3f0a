apiVersion: v2
name: pvkeeper
description: Recycles released PersistentVolumes, and syncs frontend volumes from S3, GCS or SFTP
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [storage, persistent-volume, recycle, sync]
