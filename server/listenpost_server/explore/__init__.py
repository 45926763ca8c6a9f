"""Finding the first calls with no detector: clusters, and search by example."""
