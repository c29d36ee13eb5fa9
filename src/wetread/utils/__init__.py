"""Helpers that know nothing about radiology: atomic writes, thread pools and progress output."""
