"""Who agrees with whom, and what their answers come to."""
