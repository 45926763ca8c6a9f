"""Finding sounds with no detector: by likeness to examples, and by clusters. Runs on the plain install."""
