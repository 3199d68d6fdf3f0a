// Package v1alpha1 holds the ContentSync type.
//
// +kubebuilder:object:generate=true
// +groupName=pvkeeper.io
package v1alpha1

//go:generate ../codegen/generate.sh

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's types.
var GroupVersion = schema.GroupVersion{Group: "pvkeeper.io", Version: "v1alpha1"}

// AddToScheme registers this package's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &ContentSync{}, &ContentSyncList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
