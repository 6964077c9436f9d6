"""Upstream's layers."""
