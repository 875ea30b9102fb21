"""Data sets of flights: their format, how they are collected and imported, and what they hold."""
