"""EC2 placement groups: which there are, the rack of each node, and EC2's limits on them.

It runs once nodes are planned, since a planned node's partition depends on all the others.
"""
