"""How each model scores. `crossrec_training.models` fits them, under the same names."""
