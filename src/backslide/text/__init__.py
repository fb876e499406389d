"""Language-level helpers: words, sentences, figures, claims, Markdown."""
