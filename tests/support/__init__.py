"""Builders and look-ups that several test files share."""
