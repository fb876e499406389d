"""The JSON results, and the one way in which they leave: stamped, masked and saved."""
