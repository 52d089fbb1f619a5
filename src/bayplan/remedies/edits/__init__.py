"""Changes to the user's own text, or patches where there is no file to change."""
