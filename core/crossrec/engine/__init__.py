"""The one way from histories to lists: retrieve, score, apply the rules, diversify and explain."""
