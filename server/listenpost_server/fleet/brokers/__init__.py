"""The two brokers, and what keeps their accounts."""
