"""The whole loop on synthesised audio, with a real server and real agents."""
