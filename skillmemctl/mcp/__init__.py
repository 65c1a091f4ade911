"""The MCP bridge to the daemon."""
