"""A generated shop to try crossrec on."""
