#!/bin/busybox sh
# The machine's first process. The NFS tools come from the host's /usr.
set -e
trap 'echo "nfsvm: exit status $?"; /bin/busybox poweroff -f' EXIT
echo 'nfsvm: booted'
bb=/bin/busybox

$bb mkdir -p /proc /dev /usr /tmp /run/rpcbind /export /nfs3 /nfs4 /var/lib/nfs/v4recovery
for dir in sbin lib lib64; do $bb ln -s usr/$dir /$dir; done
$bb ln -s /run /var/run
$bb mount -t proc proc /proc
$bb mount -t devtmpfs dev /dev
for module in /modules/*; do $bb insmod "$module" || true; done # Some are for other processors.
$bb mount -t 9p -o trans=virtio,cache=loose,msize=512000 usr /usr
$bb mount -t tmpfs -o mode=0777 export /export
$bb mount -t nfsd nfsd /proc/fs/nfsd
$bb ip link set lo up

echo 'root:x:0:0::/:/bin/sh
_rpc:x:100:65534::/:/bin/sh' >/etc/passwd
echo '127.0.0.1 localhost' >/etc/hosts
echo '/export 127.0.0.1(rw,fsid=0,root_squash,insecure,no_subtree_check)' >/etc/exports
$bb touch /var/lib/nfs/etab /var/lib/nfs/rmtab

export PATH=/usr/sbin:/usr/bin NFSVM=1
rpcbind
exportfs -r
rpc.mountd
rpc.nfsd --grace-time 10 --lease-time 10 4
echo Y >/proc/fs/nfsd/v4_end_grace || true # Refused if there is none to end.
mount.nfs 127.0.0.1:/export /nfs3 -o vers=3,nolock
mount.nfs 127.0.0.1:/ /nfs4 -o vers=4.2

$bb sh /command
