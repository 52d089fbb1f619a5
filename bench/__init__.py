"""How fast bayplan places pods, beside the real kube-scheduler: python -m bench."""
