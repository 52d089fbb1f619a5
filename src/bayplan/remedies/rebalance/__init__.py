"""The fewest evictions that restore a cluster's balance."""
