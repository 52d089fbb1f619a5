"""The VPC CNI: each node's pool of addresses, and the subnets that the pools draw on.

It follows ipamd's source at v1.23.1, and has not been run against AWS.
"""
