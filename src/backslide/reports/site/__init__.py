"""The store as static pages, which any file server can host."""
