#!/bin/sh
# A CI step that uploads a build, and succeeds once every pod serves it.
#
#   ci-step.sh DIRECTORY BUCKET BUILD_ID
#
# KUBECONFIG holds the account of ci-role.yaml. Any uploader will do; rclone reads AWS_* and RCLONE_S3_*.
set -eu
directory=$1 bucket=$2 build=$3

# A prefix for each build is never half replaced, so no run can see two builds mixed.
rclone copy --s3-env-auth "$directory" ":s3:$bucket/builds/$build"
pvkeeper refresh site --source "s3://$bucket/builds/$build" --wait --timeout 10m
