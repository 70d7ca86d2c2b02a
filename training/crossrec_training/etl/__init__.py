"""ETL: an autoencoder for each domain, joined by orthogonal maps (Chen et al., 2020)."""
