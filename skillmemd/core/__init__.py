"""Pure rules, with time passed in."""
