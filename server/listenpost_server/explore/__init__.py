"""The cold start: finding the first calls with no detector, by clusters and by examples."""
