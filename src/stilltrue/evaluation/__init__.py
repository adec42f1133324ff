"""Measurements that replay raw conversations through the public API."""
