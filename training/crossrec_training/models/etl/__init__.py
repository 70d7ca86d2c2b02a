"""ETL: an autoencoder for each domain, joined by orthogonal maps."""
