"""Turns evidence into verdicts, causes and advice. It does no I/O, so any run can be judged again offline."""
