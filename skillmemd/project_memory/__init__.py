"""A project's `.memory/`: Markdown that people own and the daemon keeps in order."""
