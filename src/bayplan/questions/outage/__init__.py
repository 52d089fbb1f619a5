"""*outage*: what the loss of a node, rack or zone costs, and whether the cluster recovers."""
