"""The loop: state on the event loop's thread, slow work on others."""
