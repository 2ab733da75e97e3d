"""Which frame of the reference each frame of an encode was made from."""
