"""Whether a target was present at each site on each occasion, and having people confirm it."""
