"""Tests that need none of the public data."""
