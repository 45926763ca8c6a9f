"""Sites, and which recorder stood at each and when."""
