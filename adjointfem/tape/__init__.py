"""Recording, and the sweeps that differentiate a recording."""
