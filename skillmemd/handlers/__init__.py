"""One module per family of socket operations."""
