"""The two small models that read text for its meaning: an embedder, and an entailment model."""
