"""Domains and their items: what is stored, and what a process keeps of it in memory."""
