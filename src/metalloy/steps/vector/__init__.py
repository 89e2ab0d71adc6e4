"""Vector effects and shared nuisance terms, as columns beside the additive model's."""
