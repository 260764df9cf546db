"""Gates for users: plans, cases, responses and evaluation."""
