"""A reply as a comment on a pull request."""
