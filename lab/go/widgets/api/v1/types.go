// Package v1 holds the kinds that the samples reconcile. Widget has a status subresource, and Shelf has none.
package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type Spec struct {
	Size           int    `json:"size,omitempty"`
	Tier           string `json:"tier,omitempty"`
	Shelf          string `json:"shelf,omitempty"`
	DeletionPolicy string `json:"deletionPolicy,omitempty"`
}

type Status struct {
	Phase              string             `json:"phase,omitempty"`
	DiskID             string             `json:"diskID,omitempty"`
	LastSync           string             `json:"lastSync,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status"`
}

type Shelf Widget

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

type ShelfList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Shelf `json:"items"`
}

func AddToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Widget{}, &WidgetList{}, &Shelf{}, &ShelfList{})
	metav1.AddToGroupVersion(scheme, version)
}

func (w *Widget) DeepCopy() *Widget {
	out := *w
	w.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &out
}

func (w *Widget) DeepCopyObject() runtime.Object { return w.DeepCopy() }

func (s *Shelf) DeepCopyObject() runtime.Object { return (*Shelf)((*Widget)(s).DeepCopy()) }

func (l *WidgetList) DeepCopyObject() runtime.Object {
	out := &WidgetList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for _, widget := range l.Items {
		out.Items = append(out.Items, *widget.DeepCopy())
	}
	return out
}

func (l *ShelfList) DeepCopyObject() runtime.Object {
	out := &ShelfList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for _, shelf := range l.Items {
		out.Items = append(out.Items, *shelf.DeepCopyObject().(*Shelf))
	}
	return out
}
