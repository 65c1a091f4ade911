"""Finding and reading SKILL.md files."""
