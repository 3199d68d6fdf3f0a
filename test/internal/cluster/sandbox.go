package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvkeeper/pvkeeper/test/internal/repo"
)

// Sandbox is one test's part of the cluster: a namespace, and the objects that the test made.
// Its methods fail the test on any error. Objects without a namespace get the sandbox's.
type Sandbox struct {
	*Cluster
	Namespace string

	t          T
	kubeconfig string
	made       *inventory
}

// inventory lists what will not go with the namespace.
type inventory struct {
	sync.Mutex
	objects []client.Object
}

var (
	sandboxes atomic.Int32
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
)

// Sandbox makes a namespace for a test. When the test ends it prints what explains
// a failure, if there was one, and deletes the namespace and the test's other objects.
func (c *Cluster) Sandbox(t T) *Sandbox {
	t.Helper()
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	// The number's fixed width keeps one sandbox's name from being the start of another's.
	s := &Sandbox{Cluster: c, Namespace: fmt.Sprintf("%.20s-%03d", name, sandboxes.Add(1)), t: t, made: &inventory{}}
	s.kubeconfig = s.writeKubeconfig(c.Config)
	t.Cleanup(s.close)
	s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}})
	// Pods are refused until their service account exists.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "default"}}
	require.NoError(t, client.IgnoreAlreadyExists(c.Client.Create(context.Background(), account)))
	return s
}

func (s *Sandbox) close() {
	if s.t.Failed() {
		s.t.Logf("the cluster at the end of the test:\n%s", s.explain())
	}
	for _, obj := range slices.Backward(s.made.objects) {
		if err := client.IgnoreNotFound(s.Client.Delete(context.Background(), obj)); err != nil {
			s.t.Logf("cleaning up: %v", err)
		}
	}
}

// Name makes a name unique in the cluster, for a volume or a class. A failed test
// shows the volumes, events and log lines that hold such names.
func (s *Sandbox) Name(name string) string { return s.Namespace + "-" + name }

// HostDir makes a directory of mode 0777 with the same path in the test and on every node.
func (s *Sandbox) HostDir(name string) string {
	s.t.Helper()
	dir := state("host", s.Namespace, name)
	require.NoError(s.t, errors.Join(makeDirs(dir), os.Chmod(dir, 0o777)))
	return dir
}

// Create creates objects, in order.
func (s *Sandbox) Create(objects ...client.Object) {
	s.t.Helper()
	for _, obj := range objects {
		require.NoError(s.t, s.Client.Create(context.Background(), s.place(obj)))
		s.remember(obj)
	}
}

// Apply creates or updates the objects of a YAML text.
func (s *Sandbox) Apply(manifest string) {
	s.t.Helper()
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest))
	for {
		obj := &unstructured.Unstructured{}
		err := decoder.Decode(&obj.Object)
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(s.t, err)
		if len(obj.Object) > 0 {
			s.place(obj)
			require.NoError(s.t, s.Client.Apply(context.Background(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("test")))
			s.remember(obj)
		}
	}
}

// ApplyFile applies a file of the source tree, after replacing pairs of old and new strings in it.
func (s *Sandbox) ApplyFile(path string, oldNew ...string) {
	s.t.Helper()
	manifest, err := os.ReadFile(repo.Path(path))
	require.NoError(s.t, err)
	s.Apply(strings.NewReplacer(oldNew...).Replace(string(manifest)))
}

// Get reads obj again, in place.
func (s *Sandbox) Get(obj client.Object) {
	s.t.Helper()
	require.NoError(s.t, s.get(obj))
}

func (s *Sandbox) get(obj client.Object) error {
	// Decoding into the old value would keep the labels and fields that have gone.
	fresh := reflect.New(reflect.TypeOf(obj).Elem())
	into := fresh.Interface().(client.Object)
	into.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	if err := s.Client.Get(context.Background(), client.ObjectKeyFromObject(s.place(obj)), into); err != nil {
		return err
	}
	reflect.ValueOf(obj).Elem().Set(fresh.Elem())
	return nil
}

// Update reads obj, calls change and writes it, over again if someone else wrote meanwhile.
func (s *Sandbox) Update(obj client.Object, change func()) {
	s.t.Helper()
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	require.NoError(s.t, retry.RetryOnConflict(backoff, func() error {
		s.Get(obj)
		change()
		return s.Client.Update(context.Background(), obj)
	}))
}

// Delete deletes objects, and does not wait for them to go.
func (s *Sandbox) Delete(objects ...client.Object) {
	s.t.Helper()
	for _, obj := range objects {
		require.NoError(s.t, client.IgnoreNotFound(s.Client.Delete(context.Background(), s.place(obj))))
	}
}

func (s *Sandbox) place(obj client.Object) client.Object {
	if namespaced, _ := s.Client.IsObjectNamespaced(obj); namespaced && obj.GetNamespace() == "" {
		obj.SetNamespace(s.Namespace)
	}
	return obj
}

func (s *Sandbox) remember(obj client.Object) {
	if obj.GetNamespace() != s.Namespace {
		s.made.Lock()
		defer s.made.Unlock()
		s.made.objects = append(s.made.objects, obj.DeepCopyObject().(client.Object))
	}
}
