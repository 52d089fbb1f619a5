"""The questions that bayplan asks of a cluster. Each returns plain data and findings."""
