"""From a spec and its models to an ESP-IDF project: checks, plans, renders and writes it."""
