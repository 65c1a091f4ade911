"""A project's .memory/ folder."""
