"""Networks that go on from another model: distillation and fine-tuning."""
