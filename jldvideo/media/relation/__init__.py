"""How the pictures of two files relate: in colour, fields, place and size."""
