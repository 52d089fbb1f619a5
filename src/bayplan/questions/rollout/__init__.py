"""*rollout*: what the next update, or a change of scale, can do."""
