"""kube-scheduler, with every node judged at once as a row of an array."""
