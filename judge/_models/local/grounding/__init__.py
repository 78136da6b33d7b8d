"""The model behind `grounded`: an entailment model, and two linear heads on its hidden states."""
