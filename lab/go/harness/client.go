package main

import (
	"context"
	"encoding/json"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "example.com/widgets/api/v1"
)

// A step is one edit or call on the object in memory.
type step struct {
	Operation string
	Kind      string          // for "new"
	Object    json.RawMessage // the fields that "new" or "edit" sets
	Finalizer string
	UID       types.UID // this and Version are for "set-version"
	Version   string
}

// serveSteps reads steps, and answers each with the class of its error and the object in memory.
func serveSteps() {
	ctx, c := context.Background(), directClient()
	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var object, base client.Object
	for {
		var next step
		if input.Decode(&next) != nil {
			return
		}
		var err error
		switch next.Operation {
		case "new":
			kinds := map[string]client.Object{"Widget": &v1.Widget{}, "Shelf": &v1.Shelf{}, "Deployment": &appsv1.Deployment{}}
			object = kinds[next.Kind]
			must(json.Unmarshal(next.Object, object))
			base = object.DeepCopyObject().(client.Object)
		case "edit":
			must(json.Unmarshal(next.Object, object))
		case "add-finalizer":
			controllerutil.AddFinalizer(object, next.Finalizer)
		case "remove-finalizer":
			controllerutil.RemoveFinalizer(object, next.Finalizer)
		case "copy-base":
			base = object.DeepCopyObject().(client.Object)
		case "set-version":
			for _, each := range []client.Object{object, base} {
				each.SetUID(next.UID)
				each.SetResourceVersion(next.Version)
			}
		case "get":
			err = c.Get(ctx, client.ObjectKeyFromObject(object), object)
		case "create":
			err = c.Create(ctx, object)
		case "update":
			err = c.Update(ctx, object)
		case "patch":
			err = c.Patch(ctx, object, client.MergeFrom(base))
		case "patch-with-lock":
			err = c.Patch(ctx, object, client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{}))
		case "patch-whole":
			err = c.Patch(ctx, object, client.Merge)
		case "update-status":
			err = c.Status().Update(ctx, object)
		case "patch-status":
			err = c.Status().Patch(ctx, object, client.MergeFrom(base))
		case "patch-whole-status":
			err = c.Status().Patch(ctx, object, client.Merge)
		case "delete":
			err = c.Delete(ctx, object)
		default:
			panic(next.Operation)
		}
		must(output.Encode(map[string]any{"error": classOf(err), "object": object}))
	}
}

func classOf(err error) string {
	if reason := apierrors.ReasonForError(err); reason != "" || err == nil {
		return string(reason)
	}
	return err.Error()
}
