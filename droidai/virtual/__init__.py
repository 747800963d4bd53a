"""Virtual phones. Only their silicon is a stand-in, and nothing below this package knows of them."""
