"""A project's root, identity and profile."""
