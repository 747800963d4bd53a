"""The typed formats that every other layer shares: evidence, results, the run folder and errors."""
