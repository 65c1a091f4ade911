"""The report as a page. The client and the daemon both write it."""
