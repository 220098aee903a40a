// The harness runs a sample from a rule's page, under a manager or for one reconcile, or makes client calls on request.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"example.com/cloud"
	v1 "example.com/widgets/api/v1"
)

type reconciler interface {
	Reconcile(context.Context, ctrl.Request) (ctrl.Result, error)
	SetupWithManager(ctrl.Manager) error
}

// lab/go_build.py writes a file that fills this.
var samples = map[string]func(client.Client, *cloud.Client) reconciler{}

var (
	namespace = os.Getenv("LAB_NAMESPACE")
	sdk       = &cloud.Client{URL: os.Getenv("LAB_CLOUD")}
	// Never a kubeconfig or a service account, which could name a cluster that matters.
	config = &rest.Config{
		Host:            os.Getenv("LAB_SERVER"),
		BearerToken:     os.Getenv("LAB_TOKEN"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: os.Getenv("LAB_CA")},
		QPS:             -1,
	}
)

func main() {
	if config.Host == "" {
		log.Fatal("LAB_SERVER is not set; run python scripts/lab.py")
	}
	v1.AddToScheme(scheme.Scheme)
	// At this verbosity, controller-runtime logs how each reconcile ends.
	ctrl.SetLogger(funcr.NewJSON(func(line string) { fmt.Println(line) }, funcr.Options{Verbosity: 5}))
	switch os.Args[1] {
	case "manage":
		manage(os.Args[2])
	case "once":
		request := ctrl.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: os.Args[3]}}
		_, err := samples[os.Args[2]](directClient(), sdk).Reconcile(context.Background(), request)
		fmt.Println("error:", err)
	case "steps":
		serveSteps()
	}
}

func manage(sample string) {
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Client:  client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}},
		Metrics: metrics.Options{BindAddress: "0"},
	})
	must(err)
	must(samples[sample](manager.GetClient(), sdk).SetupWithManager(manager))
	go func() { // do not outlive the test
		io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	must(manager.Start(context.Background()))
}

func directClient() client.Client {
	direct, err := client.New(config, client.Options{})
	must(err)
	return direct
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
