"""What to run, in what order, on which phones."""
