"""Reading agents' records of past sessions, a little at a time."""
