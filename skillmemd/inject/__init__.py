"""Changes to agents' folders and settings, and the manifest that undoes them."""
