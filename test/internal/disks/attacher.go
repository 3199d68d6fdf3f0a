package disks

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pvkeeper/pvkeeper/test/internal/csinode"
)

// These are spelled out, not derived, so that they check how pvkeeper derives them.
const (
	finalizer         = "external-attacher/disks-test-pvkeeper-io"
	machineAnnotation = "csi.alpha.kubernetes.io/node-id"
)

// attacher follows external-attacher's protocol: finalizers on the PV and the
// attachment before an attach, a detach only for an attachment that has the
// finalizer, errors in the status, and retries for ever. Only its backoff is shorter.
type attacher struct {
	api    client.Client
	driver *Driver
}

func startAttacher(config *rest.Config, driver *Driver) error {
	mgr, err := manager.New(config, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	api, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	a := attacher{api: api, driver: driver}
	// The attacher's own writes must not cut its backoff short.
	deleted := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetDeletionTimestamp() == nil && e.ObjectNew.GetDeletionTimestamp() != nil
	}}
	watch := func(kind client.Object) *builder.Builder {
		return builder.ControllerManagedBy(mgr).For(kind, builder.WithPredicates(deleted)).WithOptions(controller.Options{
			MaxConcurrentReconciles: 32,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, time.Second),
		})
	}
	if err := errors.Join(
		watch(&storagev1.VolumeAttachment{}).Complete(reconcile.AsReconciler(api, attachments{a})),
		watch(&corev1.PersistentVolume{}).Complete(reconcile.AsReconciler(api, volumes{a})),
	); err != nil {
		return err
	}
	go func() { log.Println("the attacher has stopped:", mgr.Start(context.Background())) }()
	return nil
}

type attachments struct{ attacher }

func (a attachments) Reconcile(ctx context.Context, va *storagev1.VolumeAttachment) (reconcile.Result, error) {
	var err error
	switch {
	case va.Spec.Attacher != csinode.DriverName:
	case va.DeletionTimestamp == nil && !va.Status.Attached:
		err = a.attach(ctx, va)
		err = errors.Join(err, a.report(ctx, va, func() { va.Status.Attached, va.Status.AttachError = err == nil, volumeError(err) }))
	case va.DeletionTimestamp != nil && controllerutil.ContainsFinalizer(va, finalizer):
		if err = a.detach(ctx, va); err != nil {
			err = errors.Join(err, a.report(ctx, va, func() { va.Status.DetachError = volumeError(err) }))
		}
	}
	return reconcile.Result{}, err
}

func (a attacher) attach(ctx context.Context, va *storagev1.VolumeAttachment) error {
	pv, machine, err := a.resolve(ctx, va)
	if err != nil {
		return err
	}
	if pv.DeletionTimestamp != nil {
		return fmt.Errorf("PersistentVolume %q is marked for deletion", pv.Name)
	}
	if err := a.change(ctx, pv, func() { controllerutil.AddFinalizer(pv, finalizer) }); err != nil {
		return err
	}
	if err := a.change(ctx, va, func() {
		controllerutil.AddFinalizer(va, finalizer)
		metav1.SetMetaDataAnnotation(&va.ObjectMeta, machineAnnotation, machine)
	}); err != nil {
		return err
	}
	return a.driver.attach(pv.Spec.CSI.VolumeHandle, machine)
}

func (a attacher) detach(ctx context.Context, va *storagev1.VolumeAttachment) error {
	pv, machine, err := a.resolve(ctx, va)
	if err != nil {
		return err
	}
	if err := a.driver.detach(pv.Spec.CSI.VolumeHandle, machine); err != nil {
		return err
	}
	if err := a.report(ctx, va, func() { va.Status = storagev1.VolumeAttachmentStatus{} }); err != nil {
		return err
	}
	return a.change(ctx, va, func() { controllerutil.RemoveFinalizer(va, finalizer) })
}

// resolve falls back on the machine that an attach has recorded, since the node may be gone.
func (a attacher) resolve(ctx context.Context, va *storagev1.VolumeAttachment) (*corev1.PersistentVolume, string, error) {
	var pv corev1.PersistentVolume
	if err := a.api.Get(ctx, client.ObjectKey{Name: *va.Spec.Source.PersistentVolumeName}, &pv); err != nil {
		return nil, "", err
	}
	var node storagev1.CSINode
	if err := a.api.Get(ctx, client.ObjectKey{Name: va.Spec.NodeName}, &node); client.IgnoreNotFound(err) != nil {
		return nil, "", err
	}
	for _, machine := range []string{machineOf(&node), va.Annotations[machineAnnotation]} {
		if machine != "" {
			return &pv, machine, nil
		}
	}
	return nil, "", fmt.Errorf("CSINode %s does not contain driver %s", va.Spec.NodeName, csinode.DriverName)
}

func (a attacher) change(ctx context.Context, object client.Object, change func()) error {
	patch := client.MergeFrom(object.DeepCopyObject().(client.Object))
	change()
	return a.api.Patch(ctx, object, patch)
}

func (a attacher) report(ctx context.Context, va *storagev1.VolumeAttachment, change func()) error {
	patch := client.MergeFrom(va.DeepCopy())
	change()
	return client.IgnoreNotFound(a.api.Status().Patch(ctx, va, patch))
}

func volumeError(err error) *storagev1.VolumeError {
	if err == nil {
		return nil
	}
	return &storagev1.VolumeError{Time: metav1.Now(), Message: err.Error()}
}

type volumes struct{ attacher }

// Reconcile lets a deleted PV go once no attachment names it.
func (v volumes) Reconcile(ctx context.Context, pv *corev1.PersistentVolume) (reconcile.Result, error) {
	if pv.DeletionTimestamp == nil || !controllerutil.ContainsFinalizer(pv, finalizer) {
		return reconcile.Result{}, nil
	}
	var all storagev1.VolumeAttachmentList
	if err := v.api.List(ctx, &all); err != nil {
		return reconcile.Result{}, err
	}
	if slices.ContainsFunc(all.Items, func(va storagev1.VolumeAttachment) bool { return *va.Spec.Source.PersistentVolumeName == pv.Name }) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	controllerutil.RemoveFinalizer(pv, finalizer)
	return reconcile.Result{}, v.api.Update(ctx, pv)
}
