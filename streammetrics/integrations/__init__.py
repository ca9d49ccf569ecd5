"""Thin adapters to training frameworks and clusters. None of them knows which metric it carries."""
