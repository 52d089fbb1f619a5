"""Which pod answers a Service's calls, from where, now and over its life."""
