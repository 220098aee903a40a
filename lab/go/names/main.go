// Prints the names that libraries export, as reconlint's tables spell them: `Function` and `Owner.Method`.
// An owner is a type, or a variable, function or method whose value has the method.
// The input is a line of `PACKAGE EXPORT_FILE` for each package.
package main

import (
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"

	// The input covers these packages and all that they import.
	_ "k8s.io/client-go/tools/events"
	_ "k8s.io/client-go/tools/remotecommand"
	_ "k8s.io/client-go/util/retry"
	_ "sigs.k8s.io/controller-runtime"
	_ "sigs.k8s.io/controller-runtime/pkg/finalizer"
)

func main() {
	exports := map[string]string{}
	for {
		var path, file string
		if _, err := fmt.Scanln(&path, &file); err != nil {
			break
		}
		exports[path] = file
	}
	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	packages := importer.ForCompiler(token.NewFileSet(), "gc", open)
	names := map[string]map[string]bool{}
	for path := range exports {
		loaded, err := packages.Import(path)
		if err != nil {
			log.Fatal(err)
		}
		names[path] = namesIn(loaded.Scope())
	}
	if err := json.NewEncoder(os.Stdout).Encode(names); err != nil {
		log.Fatal(err)
	}
}

func namesIn(scope *types.Scope) map[string]bool {
	names := map[string]bool{}
	for _, name := range scope.Names() {
		if !token.IsExported(name) {
			continue
		}
		names[name] = true
		for _, method := range methods(scope.Lookup(name).Type()) {
			names[name+"."+method.Name()] = true
			for _, next := range methods(method.Type()) {
				names[method.Name()+"."+next.Name()] = true
			}
		}
	}
	return names
}

// methods gives the exported methods of a type or, for a function, of its first result.
func methods(owner types.Type) (found []types.Object) {
	if function, ok := owner.(*types.Signature); ok && function.Results().Len() > 0 {
		owner = function.Results().At(0).Type()
	}
	for _, receiver := range []types.Type{owner, types.NewPointer(owner)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				found = append(found, method.Obj())
			}
		}
	}
	return found
}
