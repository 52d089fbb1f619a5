"""bayplan against the real EndpointSlice controller and the real kube-proxy."""
