"""What models are fitted on and scored with: events, histories, item features and data sets, all as arrays."""
