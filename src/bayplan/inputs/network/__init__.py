"""The VPC CNI's settings, the subnets, and which of them each node uses.

It works in two steps around the planning of nodes. `survey` reads what bears on the nodes
themselves, such as group sizes and prefix delegation. `attaching` then gives each node its subnet.
Only a cluster that may be on AWS imports any of it.
"""
