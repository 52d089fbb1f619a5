"""Changes and moves, each checked by asking the questions again."""
