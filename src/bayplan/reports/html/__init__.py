"""A reply as one page that needs nothing else."""
