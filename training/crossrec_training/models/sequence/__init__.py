"""The sequence model: predicts a user's next item from their last events."""
