"""Everything that talks to a phone. It gathers evidence and decides nothing."""
