"""Reading logs: their layouts, their partition lines and the catalogue of known messages."""
