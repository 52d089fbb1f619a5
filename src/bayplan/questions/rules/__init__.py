"""*rules*: what the API server would reject, unknown fields, and rules that do nothing."""
