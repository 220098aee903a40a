"""What lies outside a controller: the API server, external resources, and the scenarios that are played on them."""
