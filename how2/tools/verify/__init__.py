"""What `how2 verify` checks and counts."""
