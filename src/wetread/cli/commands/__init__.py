"""One module per subcommand. Each imports its dependencies when it runs, to keep `--help` fast."""
