"""One module per back end: its options, its files, and whether it fits a phone."""
