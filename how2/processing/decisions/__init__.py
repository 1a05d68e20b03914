"""People's exclusions and corrections, tied to what was said instead of to a sentence's number."""
