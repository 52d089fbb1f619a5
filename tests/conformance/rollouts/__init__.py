"""Rolling updates on the real controllers and scheduler, as the judge of `bayplan.rollout`."""
