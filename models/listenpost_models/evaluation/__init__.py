"""A detector's report: how well it finds calls, and whether it is as good as the people who labelled them."""
