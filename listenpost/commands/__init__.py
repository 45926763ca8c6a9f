"""One module per subcommand: its options, and what it prints."""
