"""Files that droidai does not ship: the TFLite runtime and vendor libraries."""
