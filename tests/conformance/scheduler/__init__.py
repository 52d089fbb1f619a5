"""bayplan against the real kube-scheduler, one random pod at a time."""
