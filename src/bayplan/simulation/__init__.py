"""What Kubernetes does: admission, the scheduler and the controllers. No findings are made here."""
