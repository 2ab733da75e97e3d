"""What a frame shows: its colour, its planes, and small copies of it."""
