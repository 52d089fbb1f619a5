"""*fit*: where the pods land, how full that leaves the nodes, and why any is left Pending."""
