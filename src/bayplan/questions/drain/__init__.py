"""*drain*: whether nodes can be emptied under the disruption budgets, and what stops them."""
