"""One module per subcommand, each defining `command`."""
