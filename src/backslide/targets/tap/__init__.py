"""The tap: a loopback endpoint between an application and its model provider."""
