"""Setting skillmem up and taking it away."""
