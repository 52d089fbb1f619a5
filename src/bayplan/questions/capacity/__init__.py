"""*capacity*: how many more replicas fit, and how few nodes would do."""
