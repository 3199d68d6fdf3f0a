package main

import (
	"fmt"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

const (
	databaseUID  = 1000030000
	databaseWork = `cd /mnt/mysql && mkdir -m 700 shop .keyring && touch .mysql_history shop/orders.ibd .keyring/key && chmod 0 .keyring && ls -lAn`
	// builtInCommand is the part of the built-in recycler's script that deletes.
	builtInCommand = "/bin/find /scrub -mindepth 1 -delete"
)

func (t theatre) recycle() {
	heading("Recycle")
	pv := t.Volume("data")
	pv.Name, pv.Spec.StorageClassName, pv.Spec.NodeAffinity = "data", "shares", cluster.OnNode(t.Nodes[0].Name)
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRecycle
	claim := t.Bind(pv, "mysql")

	say("A database, as UID 1000030000, writes private directories and dotfiles to its volume.")
	database := cluster.Pod("mysql", databaseWork, claim.Name)
	database.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(databaseUID))}
	show("ls -lAn", t.runPod(database, corev1.PodSucceeded))

	say("Kubernetes' built-in recycler runs this command. Without root's powers, as on NFS, it fails.")
	builtIn := cluster.Pod("built-in", builtInCommand, claim.Name)
	builtIn.Spec.Containers[0].VolumeMounts[0].MountPath = "/scrub"
	builtIn.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
	complaint := t.runPod(builtIn, corev1.PodFailed)
	show(builtInCommand, complaint)
	require.Contains(t.stage, complaint, "Permission denied")

	say("So the volume moves from the Recycle policy to pvkeeper.")
	t.pvkeeper("adopt", pv.Name, "--yes")

	say("The next tenant is already waiting when the database's claim is deleted.")
	next := cluster.Claim("next-tenant", pv)
	t.Create(next)
	t.kubectl("delete", "pvc", claim.Name)
	t.follow(pv, next)

	say("Only now could the next tenant have it. The volume is empty, and carries a record.")
	listing := t.runPod(cluster.Pod("next-tenant", "ls -A /mnt/next-tenant", next.Name), corev1.PodSucceeded)
	show("ls -A", listing)
	require.Empty(t.stage, listing)
	t.kubectl("get", "pv", pv.Name, "-o", `jsonpath={.metadata.annotations.pvkeeper\.io/last-scrub}`)
}

func (t theatre) runPod(pod *corev1.Pod, end corev1.PodPhase) (logs string) {
	t.Create(pod)
	t.AwaitPod(pod, end)
	logs = t.Logs(pod)
	t.Delete(pod)
	t.AwaitGone(pod)
	return logs
}

// follow prints what pvkeeper says of a volume, until a claim has it.
func (t theatre) follow(pv *corev1.PersistentVolume, next *corev1.PersistentVolumeClaim) {
	var last string
	t.Await(pv, "to go to the next tenant", func() bool {
		if state := pv.Labels["pvkeeper.io/state"]; state != "Watching" && pv.Annotations["pvkeeper.io/message"] != last {
			last = pv.Annotations["pvkeeper.io/message"]
			fmt.Printf("    %-9s  %s\n", state, last)
		}
		return pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID == next.UID
	})
	t.Await(next, "to be bound", func() bool { return next.Status.Phase == corev1.ClaimBound })
}
