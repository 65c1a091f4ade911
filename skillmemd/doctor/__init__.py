"""The checks of `skillmemctl doctor`. They read files, so they work with the daemon down."""
