"""What a move is judged by: goals that it should serve, and rules that it must not set back."""
