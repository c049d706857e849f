"""What all the interfaces stand on: collectives on NumPy arrays, through CANN's C interface."""
