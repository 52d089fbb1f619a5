"""Results to text and JSON. Nothing is worked out here."""
