"""Upstream's operations other than attention."""
