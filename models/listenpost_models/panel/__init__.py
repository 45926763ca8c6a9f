"""What several people's answers say of each other, and what they come to. Nothing here imports torch."""
