"""Service routing: the EndpointSlice controller's endpoints and hints, and kube-proxy's choice."""
