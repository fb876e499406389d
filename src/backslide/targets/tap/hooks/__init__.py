"""What an application loads as it starts, to send its model calls to the tap."""
