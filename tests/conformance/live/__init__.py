"""The commands that talk to a cluster, against one real control plane."""
