"""A detector's report, and the studies of annotators."""
