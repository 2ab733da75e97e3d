"""Pages, pictures and logs. They only render what they are given."""
