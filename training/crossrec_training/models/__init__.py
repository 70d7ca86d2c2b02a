"""How each model is fitted. `crossrec.models` scores with them, under the same names."""
