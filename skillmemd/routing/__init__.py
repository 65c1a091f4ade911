"""Finding the skill that a prompt needs."""
