"""The two small models that read text for its meaning. Each is a service, by these names."""

EMBEDDER, ENTAILMENT = f"{__name__}.embedder", f"{__name__}.entailment"
