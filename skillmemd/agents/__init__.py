"""One module per coding agent."""
