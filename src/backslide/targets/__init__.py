"""One module per wire format, each giving a Reply."""
