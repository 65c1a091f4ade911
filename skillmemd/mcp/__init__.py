"""The MCP server. The daemon runs it, and so does a relay that has no daemon."""
