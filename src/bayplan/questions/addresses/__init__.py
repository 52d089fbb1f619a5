"""*addresses*: what each node takes from the subnets, now and at maximum size, and if they last."""
