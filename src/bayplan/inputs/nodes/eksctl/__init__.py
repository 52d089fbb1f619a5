"""eksctl's ClusterConfig, read with eksctl's own defaults."""
