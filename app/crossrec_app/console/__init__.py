"""The web console and the API reference: static pages that use only the public HTTP API."""
