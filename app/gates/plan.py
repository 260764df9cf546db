"""Placeholder: replace this file whole."""

GatePlan = dict
gate_event = None
