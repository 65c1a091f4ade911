"""The thin client of skillmemd."""
