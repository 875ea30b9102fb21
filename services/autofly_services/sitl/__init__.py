"""Runs a user's ArduCopter SITL binary as the flight controller of the embedded simulator's drone."""
