"""Other programs' settings files: read as people save them, and edited in place."""
