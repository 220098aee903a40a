"""What lies outside any one reconcile: registrations, watches, manifests and other controllers."""
