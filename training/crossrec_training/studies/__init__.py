"""The papers' protocols and experiments. Neither the service nor a training run imports this package."""
