"""Draws a reply, through the store, and checks it."""
