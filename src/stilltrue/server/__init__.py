"""The HTTP doors: REST, the chat proxy, MCP and the web page."""
